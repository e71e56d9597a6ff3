"""A .keras or HDF5 file as a model file."""

from pathlib import Path

from packager.formats.contents import Contents
from packager.formats.model_file import ModelFile
from packager.graph.model import Graph

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
ZIP_SIGNATURE = b"PK"


class KerasFile(ModelFile):
    format = "keras"
    title = "a Keras file"
    suffixes = (".keras", ".h5", ".hdf5", ".weights")
    takes = ("architecture", "input_shapes")

    @staticmethod
    def recognises(path: Path, head: bytes) -> bool:
        if not head.startswith(ZIP_SIGNATURE):
            return head.startswith(HDF5_SIGNATURE)
        from packager.formats.archives import member_names

        names = member_names(path)
        return "config.json" in names and any(name.startswith("model.weights") for name in names)

    def graph(self) -> Graph:
        from packager.formats.keras.reader import read_keras

        return read_keras(self.path, self.options.architecture, self.options.input_shapes)

    def contents(self) -> Contents:
        from packager.formats.keras.reader import describe_keras

        return describe_keras(self.path, self.options.architecture, self.options.input_shapes)
