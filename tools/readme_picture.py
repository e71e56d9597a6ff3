"""Draws docs/ram.svg, the README's picture: the report's picture of RAM, for the model of the README's verdict.

python -m tools.readme_picture
"""

from pathlib import Path

from packager import api
from packager.deploy.ways import serial_way
from packager.fit.assessment import assess
from packager.report.charts.drawing import LINE, WIDE, Area, Chart, Drawing, box, stacked, text
from packager.report.markup import Markup, element, style_sheet
from packager.report.ram import QUESTION, ArenaUse
from packager.target.catalog import load_target
from tools.generating import ROOT, write_files


def picture() -> str:
    model = api.load(ROOT / "examples" / "shapes" / "shapes.tflite")
    plan = assess(model, serial_way(load_target("microbit-v1"))).deployable.plan
    assert plan is not None, "the model is no packed image"
    use = ArenaUse(plan)
    return _svg_file(f"{QUESTION} {use.title}", use.draw) + "\n"


def _svg_file(title: str, chart: Chart) -> Markup:
    """It has its own background, since the page that shows it may be light or dark."""
    margin = 20
    heading = Drawing([text(title, 0, LINE / 2, style="heading")], LINE)
    drawing = stacked(heading, chart(WIDE), gap=14)
    sheet = Area(0, 0, WIDE + 2 * margin, round(drawing.height) + 2 * margin)
    return element(
        "svg",
        element("title", title),
        style_sheet("charts.css"),
        box(sheet, "sheet"),
        element("g", *drawing.shapes, transform=f"translate({margin} {margin})"),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {sheet.width} {sheet.height}",
        width=sheet.width,
        role="img",
    )


def generated_files() -> dict[Path, str]:
    return {ROOT / "docs" / "ram.svg": picture()}


if __name__ == "__main__":
    write_files(generated_files())
