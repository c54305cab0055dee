#pragma once

namespace covey {

/// Lets HDF5 read what h5py wrote with compression="lzf".
void register_lzf_filter();

}  // namespace covey
