"""The programs that `flash` and `export` print. Each runs as it stands, and shows where the user's data goes.

To add one for another kind of input, define its `Starter` in a module here, and list it before TENSORS.
"""

from packager.deploy.starters.audio import AUDIO
from packager.deploy.starters.frames import CAMERA_ROWS, FRAMES, STORED_ROWS
from packager.deploy.starters.starter import Starter, indented
from packager.deploy.starters.streams import STREAMS
from packager.deploy.starters.tensors import TENSORS
from packager.image.reader import Image

# The first that suits the model is taken.
STARTERS: tuple[Starter, ...] = (AUDIO, STREAMS, CAMERA_ROWS, STORED_ROWS, FRAMES, TENSORS)


def _starter_for(image: Image) -> Starter:
    return next(starter for starter in STARTERS if starter.suits(image))


def micropython_program(image: Image, name: str) -> str:
    return "\n".join(["import mcupack", f"model = mcupack.load({name!a})", *_starter_for(image).micropython(image)])


def export_program(image: Image, prefix: str, entry: str = "main") -> str:
    """For the folder that `export` writes, whose symbols start with `prefix`."""
    main = [
        f"static uint8_t arena[{prefix.upper()}_ARENA_BYTES] __attribute__((aligned(MCUPACK_ALIGNMENT)));",
        "mcupack_model *model;",
        f"if (mcupack_open({prefix}_image, sizeof {prefix}_image, arena, sizeof arena, &model)) return 1;",
        "return use_model(model);",
    ]
    return _c_program(image, f"{prefix}_image.h", main, entry)


def loader_program(image: Image, entry: str = "main") -> str:
    """For firmware that holds the loader. It asks the model for its scales, so it suits later updates too."""
    main = [
        "mcupack_loader_start(&mcupack_board);",
        "for (;;) {",
        "    mcupack_loader_poll();",
        "    mcupack_model *model = mcupack_loader_model(NULL);",
        "    if (model) use_model(model);",
        "}",
    ]
    return _c_program(image, "mcupack_loader.h", main, entry)


def c_function(image: Image, name: str) -> str:
    """It gives an open model one input, and prints the result. It is C++ too."""
    body = [*_starter_for(image).c(image), "return 0;"]
    return "\n".join([f"static int {name}(mcupack_model *model) {{", *indented(body), "}"])


def _c_program(image: Image, header: str, main: list[str], entry: str) -> str:
    """An `entry` other than main is an SDK's, which returns nothing."""
    lines = ["#include <stdio.h>", f'#include "{header}"', "", c_function(image, "use_model"), ""]
    if entry == "main":
        return "\n".join([*lines, "int main(void) {", *indented(main), "}"])
    lines += ["static int run(void) {", *indented(main), "}", ""]
    return "\n".join([*lines, f"void {entry}(void) {{", '    if (run()) puts("The model failed.");', "}"])
