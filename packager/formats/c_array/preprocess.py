"""Reduces C source to a form in which a brace is a brace and a comma is a comma, on the same lines as before.

- Comments and raw strings go.
- A character literal becomes its number.
- A string literal becomes its bytes in hexadecimal, in quotes, or UNREADABLE if it has a wrong escape.
- What `#if 0` and `#if 1` leave out goes, with those directives. Any other condition depends on how the file is
  compiled, so its directives and all its branches stay.
"""

import re
from dataclasses import dataclass

from packager.formats.c_array.literals import unescaped

UNREADABLE = b"?"

# One pass finds all of these, since each may hold what looks like the start of another. None can fail after it has
# gone far, for an unclosed one takes all that it could, and so the pass takes linear time.
_COMMENT_OR_LITERAL = re.compile(
    rb"""(?sx)
      // (?: [^\\\n]++ | \\.? )*+
    | /\* .*? (?: \*/ | \Z )
    | R" (?P<delimiter> [^\s()\\"]{0,16} ) \( .*? (?: \) (?P=delimiter) " | \Z )
    | " (?P<string> (?: [^"\\\n]++ | \\.? )*+ ) "?
    | ' (?<! \w' ) (?P<character> [^'\\\n] | \\ [^\n] [0-9a-fA-F]{0,8} ) '
    """
)
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*+#[ \t]*+(?P<word>(?:el)?if(?:n?def)?|else|endif|pragma)\b(?P<condition>.*)")
_LITERAL_CONDITIONS = {b"0": False, b"false": False, b"1": True, b"true": True}


def preprocess(source: bytes) -> bytes:
    unix_source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    code = _without_dead_branches(_COMMENT_OR_LITERAL.sub(_simplified, unix_source))
    return code.replace(b"\\\n", b"\n")


def _simplified(found: re.Match[bytes]) -> bytes:
    replacement = b" "
    if found["string"] is not None:
        content = unescaped(found["string"])
        replacement = b'"%b"' % (UNREADABLE if content is None else content.hex().encode())
    elif found["character"] is not None:
        content = unescaped(found["character"])
        replacement = b"%d" % content[0] if content and len(content) == 1 else UNREADABLE
    return replacement + _line_breaks_of(found[0])


def _line_breaks_of(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


@dataclass
class _Conditional:
    """An #if that is open."""

    is_in_dead_code: bool
    is_dead: bool = False  # whether its present branch is certainly left out
    is_decided: bool = False  # whether a branch so far is certainly taken, unless an earlier one was
    is_known: bool = True  # whether all its conditions so far were literals

    def enter_branch(self, condition: bool | None) -> None:
        """None stands for a condition that only the compiler knows."""
        self.is_dead = self.is_in_dead_code or self.is_decided or condition is False
        if not self.is_dead and condition is None:
            self.is_known = False
        if condition is True:
            self.is_decided = True


def _without_dead_branches(code: bytes) -> bytes:
    kept = []
    position = 0
    nest = [_Conditional(is_in_dead_code=False)]  # the first stands for the file itself
    for directive in _DIRECTIVE.finditer(code):
        before = code[position : directive.start()]
        kept.append(_line_breaks_of(before) if nest[-1].is_dead else before)
        if _follow(directive, nest):
            kept.append(directive[0])
        position = directive.end()
    if not nest[-1].is_dead:
        kept.append(code[position:])
    return b"".join(kept)


def _follow(directive: re.Match[bytes], nest: list[_Conditional]) -> bool:
    """Updates `nest`, and says whether the directive must stay because its effect is not known."""
    word = directive["word"]
    if word == b"pragma":
        return False
    if word.startswith(b"if"):
        nest.append(_Conditional(is_in_dead_code=nest[-1].is_dead))
    elif len(nest) == 1:  # it has no #if
        return True
    conditional = nest[-1]
    if word == b"endif":
        nest.pop()
    elif word == b"else":
        conditional.enter_branch(True)
    elif word in (b"if", b"elif"):
        conditional.enter_branch(_LITERAL_CONDITIONS.get(directive["condition"].strip(b" \t()")))
    else:
        conditional.enter_branch(None)
    return not conditional.is_known
