"""Uses a board's heap to the last byte that the verdict grants."""

from packager.deploy.micropython.verdict import assess
from packager.deploy.starters import micropython_program
from packager.device.board import PushRequest
from packager.fit.verdict import Budget
from packager.progress import silent
from tests.support.micropython import UNIX, Board

COUNT_READS = """
import mcupack
model, counts = mcupack.load('model'), []
read = model._read_page
model._read_page = lambda count: (counts.append(count), read(count))
model.run()
print(sum(counts))
"""
# As `predict`, but with no buffer of the program's own, since those come on top of the verdict.
PREDICT_OFTEN = """
def fill(tensor, _):
    tensor.raw[:] = memoryview(model._held[1])[: len(tensor.raw)]
for _ in range(30):
    model._predict(model.inputs, fill, mcupack.Tensor.get)
"""


def boundaries(graph, romfs):
    """For each plan and way of holding weights, the least --ram at which it is chosen."""
    ram = 1 << 20
    while (verdict := assess(graph, UNIX, Budget(ram=ram, romfs=romfs))).fits:
        yield verdict.ram_bytes
        ram = verdict.ram_bytes - 1


def use_in_every_way(graph, ram, romfs):
    checked = assess(graph, UNIX, Budget(ram=ram, romfs=romfs))
    with Board(ram=ram, romfs=romfs) as board:
        with board.connect() as link:
            verdict = assess(graph, link.target(UNIX), Budget(ram=ram, romfs=romfs))
            assert (verdict.fits, verdict.weights, verdict.ram_bytes) == (True, checked.weights, checked.ram_bytes)
            image = verdict.deployable.image
            link.push(PushRequest(image, "model", weights=verdict.weights), silent)
            inputs = [bytes(index % 251 for index in range(each.nbytes)) for each in image.inputs]
            link.infer(inputs)
            link.run_steps(inputs, 2)
            link.read_arena(0, image.arena_bytes)
            link.info()
        with board.program() as run:
            run(micropython_program(image, "model") + PREDICT_OFTEN)
