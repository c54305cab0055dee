#pragma once

namespace covey {

/// By default, a thread of GNU OpenMP spins for milliseconds while it waits for another, which on a
/// busy node needs that very core. Only a variable changes this, and it is read as the library is
/// loaded. So this starts the program anew with that variable, unless the user has made a choice.
/// It needs no library to have been initialised.
void restart_with_short_spins(char** arguments, char** environment);

}  // namespace covey
