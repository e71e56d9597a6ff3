"""A model's files as a .zip, for a board that gets them from any tool that copies files, or from `mip`."""

import io
import json
import zipfile
from dataclasses import replace

from packager.deploy.micropython.files import (
    FOLDER,
    MANIFEST_SUFFIX,
    MODULE_NAME,
    MODULE_PATH,
    OLDER_RELEASES_NAME,
    Manifest,
    firmware_facts,
    image_name,
    native_file,
)
from packager.deploy.micropython.storage import stored_bytes
from packager.deploy.names import check_name
from packager.files import FIRMWARE_DIR
from packager.fit.verdict import Weights
from packager.image.calls import calls_for
from packager.image.reader import Image
from packager.target.model import Target

_OLDER_RELEASES_PATH = FIRMWARE_DIR / "micropython" / OLDER_RELEASES_NAME
_READABLE_FILE = 0o100644 << 16  # a zip keeps the Unix mode in the upper half of a file's attributes


def as_reached_by_copying(target: Target) -> Target:
    """The target to judge a .zip by. Copying cannot fill a ROMFS, and the .zip has one more file than a push."""
    facts = firmware_facts(target)
    taken = stored_bytes([_OLDER_RELEASES_PATH.stat().st_size], facts.block_bytes)
    return replace(target, micropython=replace(facts, romfs=None, filesystem_bytes=facts.filesystem_bytes - taken))


def zip_with_model(image: Image, weights: Weights, target: Target, name: str) -> bytes:
    check_name(name)
    native = native_file(target, image.layouts, calls=calls_for(image))
    manifest = Manifest.describe(image, weights, native, image_name(image))
    # `mip` installs in this order. The manifest comes last, so that it never names a file that is not there yet.
    files = {
        native.name: native.content,
        manifest.path: image.data,
        OLDER_RELEASES_NAME: _OLDER_RELEASES_PATH.read_bytes(),
        MODULE_NAME: MODULE_PATH.read_bytes(),
        name + MANIFEST_SUFFIX: manifest.encode(),
    }
    # Each pair is where a file goes in the board's library folder, and where it lies beside package.json.
    package = {"urls": [[f"{FOLDER}/{file}", f"lib/{FOLDER}/{file}"] for file in files]}
    members = {f"lib/{FOLDER}/{file}": content for file, content in files.items()}
    return _zipped({**members, "package.json": json.dumps(package, indent=2).encode()})


def _zipped(members: dict[str, bytes]) -> bytes:
    """Without dates, so that the same model gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, data in members.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = _READABLE_FILE
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()
