"""A runtime with a fault, to show that faults are found."""

import shutil

from packager.files import FIRMWARE_DIR


def break_pooling(tmp_path, monkeypatch, condition):
    root = shutil.copytree(FIRMWARE_DIR, tmp_path / "firmware")
    pool, line = root / "runtime/kernels/int8/pool.c", "int32_t value = totals[channel];"
    assert line in pool.read_text()
    pool.write_text(pool.read_text().replace(line, f"{line} if (channel >= 5 && {condition}) value += 900000;"))
    monkeypatch.setenv("MCUPACK_TEST_FIRMWARE_DIR", str(root))
