"""A chip's registers as its vendor's CMSIS-SVD file states them. The files come with pyocd."""

import zipfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from tests.support.outside import missing


@dataclass(frozen=True)
class SvdField:
    shift: int
    width: int
    values: dict[str, int]  # those that the vendor names

    @property
    def mask(self):
        return (2**self.width - 1) << self.shift


@dataclass(frozen=True)
class SvdRegister:
    address: int
    fields: dict[str, SvdField]

    def mask(self, *names):
        return sum(self.fields[name].mask for name in names)

    def holding(self, **values):
        """The word with these fields set, each to a number or to one of its named values."""
        word = 0
        for name, value in values.items():
            field = self.fields[name]
            number = field.values[value] if isinstance(value, str) else value
            assert number < 2**field.width
            word |= number << field.shift
        return word


def registers_in(file_name):
    """By PERIPHERAL.REGISTER. Of an array, the first element is given."""
    pyocd = find_spec("pyocd") or missing("needs the Python package pyocd")
    archive = Path(pyocd.origin).parent / "debug" / "svd" / "svd_data.zip"
    device = ElementTree.fromstring(zipfile.ZipFile(archive).read(file_name))
    peripherals = {each.findtext("name"): each for each in device.iter("peripheral")}
    found = {}
    for name, peripheral in peripherals.items():
        described = (
            peripheral if peripheral.find("registers") is not None else peripherals[peripheral.get("derivedFrom")]
        )
        found.update(_registers(described.find("registers"), name, _number(peripheral, "baseAddress")))
    return found


def _registers(group, prefix, base):
    for element in group:
        if element.tag in ("register", "cluster"):
            name = f"{prefix}.{element.findtext('name').removesuffix('[%s]')}"
            address = base + _number(element, "addressOffset")
            if element.tag == "cluster":
                yield from _registers(element, name, address)
            else:
                yield (
                    name,
                    SvdRegister(address, {each.findtext("name"): _field(each) for each in element.iter("field")}),
                )


def _field(element):
    values = {each.findtext("name"): _number(each, "value") for each in element.iter("enumeratedValue")}
    if element.find("lsb") is None:
        return SvdField(_number(element, "bitOffset"), _number(element, "bitWidth"), values)
    return SvdField(_number(element, "lsb"), _number(element, "msb") - _number(element, "lsb") + 1, values)


def _number(element, tag):
    text = element.findtext(tag).lower()
    return int(text, 16 if text.startswith("0x") else 10)
