"""Which class a label means that is a number: its place among the classes, or the class that is called so.

With the classes "1", "2" and "3", the label 1 may be either. All the labels together decide: a 0 is no name, and a 3
is no place. Where both readings suit them all, and give different classes, they are refused.
"""

from collections.abc import Sequence

from packager.errors import InputError
from packager.graph.model import Graph, Tensor
from packager.graph.outputs import class_count, class_table, gives_own_numbers, scores_beside_own_numbers
from packager.samples.label_summary import LabelSummary
from packager.samples.labels import ClassFinder, number_classes
from packager.wording import short_list


def are_class_names(labels: LabelSummary, class_names: Sequence[str]) -> bool:
    """Whether some labels are numbers, and a class is called after each of them."""
    if not labels.whole_numbers or labels.fraction is not None or len(class_names) < 2:
        return False
    finder = ClassFinder(class_names)
    return all(finder.positions(str(number)) for number in labels.whole_numbers)


def classes_of_numbers(
    labels: LabelSummary, class_names: Sequence[str], graph: Graph, output: Tensor
) -> dict[int, int]:
    """The class of each number, where they are names. Empty where each is the class itself."""
    if labels.size > 1:
        return {}
    # A class number does not show how many classes there are, but their names do.
    count = class_count(output) or (len(class_names) if len(class_names) > 1 else None)
    numbering = f"Number the classes from 0 to {count - 1}" if count else "Number the classes from 0"
    if labels.fraction is not None:
        raise _no_class(labels.fraction, labels, output, numbering)
    if gives_own_numbers(graph, output):
        _check_own_numbers(labels, class_table(graph, output), output)
        return {}
    if output is scores_beside_own_numbers(graph):  # the model was trained on such numbers, so they are no places
        return _by_name(labels, class_names)

    no_places = sorted(number for number in labels.whole_numbers if count and not 0 <= number < count)
    if are_class_names(labels, class_names):
        classes = _by_name(labels, class_names)
        if not no_places:
            _refuse_two_readings(classes, class_names, labels.origin)
        return classes
    if no_places:
        raise _no_class(no_places[0], labels, output, numbering)
    return {}


def _by_name(labels: LabelSummary, class_names: Sequence[str]) -> dict[int, int]:
    places = number_classes({str(number): labels.origin for number in labels.whole_numbers}, class_names)
    return {int(name): place for name, place in places.items()}


def _refuse_two_readings(classes: dict[int, int], class_names: Sequence[str], origin: str) -> None:
    for number, place in sorted(classes.items()):
        if number != place:
            raise InputError(
                f"The label {number} in {origin} may be the name of the class {class_names[place]!r}, or the place of "
                f"the class {class_names[number]!r}, counted from 0. Give --labels with names that are no numbers, "
                f"such as 'class {number}'. A sample's label is then such a name, or its place."
            )


def _check_own_numbers(labels: LabelSummary, own_numbers: list[int], output: Tensor) -> None:
    """`own_numbers` is empty for a packed image, which does not show them."""
    strays = labels.whole_numbers.difference(own_numbers)
    if own_numbers and strays:
        remedy = f"Give the numbers that it was trained on ({short_list(map(str, own_numbers))})"
        raise _no_class(min(strays), labels, output, remedy)


def _no_class(label: float, labels: LabelSummary, output: Tensor, remedy: str) -> InputError:
    return InputError(
        f"The label {label:g} in {labels.origin} is no class of the output {output.name!r}. {remedy}, or give the "
        "classes' names or one-hot rows. If the labels belong to another output, name it with --scored-output."
    )
