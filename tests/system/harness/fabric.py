"""An InfiniBand card, as far as libibverbs and the doctor look for one."""

from pathlib import Path

CONNECTX_6 = "pci:v000015B3d0000101Bsv000015B3sd00000007bc02sc07i00"
FILES = {
    "class/infiniband_verbs/abi_version": "6",
    "class/infiniband_verbs/uverbs0/abi_version": "1",
    "class/infiniband_verbs/uverbs0/ibdev": "mlx5_0",
    "class/infiniband_verbs/uverbs0/dev": "1:3",
    "class/infiniband/mlx5_0/node_type": "1: CA",
    "class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE",
    "class/infiniband/mlx5_0/device/modalias": CONNECTX_6,
}


def write_mock_card(folder: Path) -> dict[str, str]:
    """Gives the variable with which `folder` stands for /sys."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    (folder / "class/infiniband_verbs/uverbs0/device").symlink_to("../../infiniband/mlx5_0/device")
    return {"SYSFS_PATH": str(folder)}
