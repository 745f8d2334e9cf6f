"""Made-up sys/, proc/ and dev/ trees. Card N is at 0000:1N:00.0, as in tests/standins."""

# Not even root can open it for reading.
UNREADABLE = "/proc/sys/vm/compact_memory"


class Machine:
    def __init__(self, assay):
        self.assay = assay
        self.root = assay.folder / "root"
        standins = assay.bin.parent / "standins"
        assay.env |= {"ASSAY_SYSTEM_ROOT": str(self.root), "LD_LIBRARY_PATH": str(standins)}
        assay.env.pop("CUDA_VISIBLE_DEVICES", None)

    def write(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.root / folder / name).write_text(f"{text}\n")

    def add_card(self, number, vendor, device, kind, driver, responds=True):
        folder = f"sys/bus/pci/devices/0000:1{number}:00.0"
        self.write(folder, vendor=vendor, device=device, **{"class": kind})
        (self.root / folder / "config").write_bytes(b"\xde\x10" if responds else b"\xff\xff")
        if driver:
            (self.root / folder / "driver").symlink_to(f"../../drivers/{driver}")

    def add_gpu(self, number, driver="nvidia", granted=True, responds=True):
        self.add_card(number, "0x10de", "0x2330", "0x030200", driver, responds)
        folder = f"proc/driver/nvidia/gpus/0000:1{number}:00.0"
        self.write(folder, information=f"Model: \t H100\nDevice Minor: \t {number}")
        if granted:
            self.write("dev", **{f"nvidia{number}": ""})

    def add_drm_card(self, number, vendor, device, kind, driver, granted=True, responds=True):
        """A GPU of AMD or Intel, which a process reaches through its render node."""
        self.add_card(number, vendor, device, kind, driver, responds)
        if driver:
            self.write(f"sys/bus/pci/devices/0000:1{number}:00.0/drm/renderD{128 + number}")
        if driver and granted:
            self.write("dev/dri", **{f"renderD{128 + number}": ""})

    def add_gaudi(self, number, status="Operational", granted=True, in_driver=True, model="0x1020"):
        """Module ids run against the order of the bus, as they may on a real node.

        `granted` is False in a container, which lacks the files, and "denied" in a control group.
        """
        self.add_card(number, "0x1da3", model, "0x120000", "habanalabs")
        if in_driver:
            folder = f"sys/class/accel/accel{number}/device"
            self.write(folder, pci_addr=f"0000:1{number}:00.0", module_id=7 - number, status=status)
            self.write(f"sys/class/accel/accel_controlD{number}/device", module_id=7 - number)
        if not granted:
            return
        self.write("dev/accel", **{f"accel{number}": ""})
        control = self.root / f"dev/accel/accel_controlD{number}"
        # The driver refuses it for a disabled card too (hl_device_open_ctrl in habanalabs_drv.c).
        if granted == "denied" or status == "disabled":
            control.symlink_to(UNREADABLE)
        else:
            control.touch()

    def set_gaudi_status(self, number, status):
        """In one step, as sysfs never shows an empty one."""
        folder = self.root / f"sys/class/accel/accel{number}/device"
        self.write(folder, next_status=status)
        (folder / "next_status").replace(folder / "status")
