"""Decision trees, and the filling of missing values."""

from packager.graph.model import Operator
from packager.graph.operators.tabular import TreeTables
from packager.plan.layer import Layer, Variant, View, Window
from packager.plan.layouts.tabular import ImputeLayout, TreesLayout
from packager.plan.lowering.geometry import vector_view
from packager.plan.lowering.tree_records import RECORD, tree_records
from packager.target.instruction_sets import InstructionSet


def lower(op: Operator, isa: InstructionSet) -> list[Layer] | None:
    if op.kind == "TREE_ENSEMBLE":
        return [_trees(op, isa)]
    return [_impute(op)] if op.kind == "IMPUTE" else None


def _trees(op: Operator, isa: InstructionSet) -> Layer:
    written = tree_records(TreeTables.of(op), op.input(0).size)
    cost = 80 + 4 * op.output.size + 22 * written.branches_taken + (45 + isa.float_cost(1)) * written.entries_added
    variant = Variant(
        TreesLayout(),
        cost=lambda rows: cost,
        scratch_bytes=4,
        block_bytes=RECORD.itemsize,  # so a page may end anywhere
        block_count=len(written.records),
        pack=written.records.tobytes,
    )
    output = View.flat(op.output)
    source = View.flat(op.input(0))
    # It is exact, as it adds the reference's numbers in the reference's order.
    return Layer(op.name, op.kind, outputs=(output,), inputs=(source,), variants=(variant,))


def _impute(op: Operator) -> Layer:
    fillings = op.input(1)
    variant = Variant(
        ImputeLayout(missing=op.options["missing"]),
        cost=lambda rows: 20 + rows * (50 + 16 * fillings.size),
        elementwise=True,
    ).with_block(fillings.values.astype("<f4").tobytes())
    output = vector_view(op, op.output, fillings.size)
    source = vector_view(op, op.input(0), fillings.size)
    return Layer(op.name, op.kind, outputs=(output,), inputs=(source,), variants=(variant,), window=Window())
