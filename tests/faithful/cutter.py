"""Lays a program's `main` open, and cuts the program into cells at its blank lines.

    int twice(int x);                    int twice(int x);
    int main() {                         int twice(int x) { return 2 * x; }
        int n = twice(2);          ->    int n = twice(2);
                                         ---------------------------------
        if (n != 4) return 1;            if (n != 4) exit(1);
        return 0;
    }
    int twice(int x) { return 2 * x; }

It reads C++ for itself, and only as far as brackets go, so as to share no fault with the product.
"""

import re
from dataclasses import dataclass

NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?\*/ | R"(\w*)\(.*?\)\1" | "(?:\\.|[^"\\\n])*"
    | (?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'""",
    re.DOTALL | re.VERBOSE,
)
DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(?:\\\n|.)*", re.MULTILINE)
MAIN = re.compile(r"\b(?:(?:int|auto)\s+)main\s*\(([^)]*)\)\s*(?:->\s*int\s*)?\{")
LAST_STATEMENT = re.compile(r"(?<=[;{}])\s*(?:return\b|(?:std::)?exit\b)([^;{}]*);\s*\Z")
OPENS_FUNCTION = re.compile(
    r"(\]\s*(__\w+__\s*)*(\([^{};]*\))?\s*(mutable\s*)?(->[^{};]*)?|\b(struct|class)\b[^{};()]*)\Z"
)
DECLARATOR = re.compile(r"([\w:<>,*&\s]*?[\w>][\s*&]+|[\s*&]*)(\w+)\s*(?:[=(\[{].*)?", re.DOTALL)


class CannotOpen(Exception):
    """The program would mean something else with main's statements among its definitions."""


def blank(text):
    return re.sub(r"[^\n]", " ", text)


def without_comments(text):
    """Of the same length, with the insides of literals gone too."""
    return NOT_CODE.sub(lambda m: blank(m[0]) if m[0][0] == "/" else "0" * len(m[0]), text)


def only_code(text):
    return DIRECTIVE.sub(lambda m: blank(m[0]), without_comments(text))


def depths(code):
    """How many brackets are around each character."""
    depth, result = 0, []
    for character in code:
        depth -= character in ")]}"
        result.append(depth)
        depth += character in "([{"
    return result


def open_conditions(text):
    names = DIRECTIVE.findall(without_comments(text))
    return sum(name.startswith("if") - (name == "endif") for name in names)


def declared_names(text):
    """Those of the variables and functions that are declared outside any brackets."""
    code = only_code(text)
    outer = "".join(c for c, depth in zip(code, depths(code), strict=True) if depth == 0)
    names = set()
    for statement in re.split(r";|(?<=\))\s*\{\}", re.sub(r"<[^<>;=]*>", "<>", outer)):
        found = [DECLARATOR.fullmatch(part.strip()) for part in statement.split(",")]
        if found[0] and re.match(r"(?!(delete|else|using|return|do)\b)\w", found[0][1]):
            names |= {match[2] for match in found if match}
    return names


@dataclass
class Program:
    before: str
    head: str
    body: str
    ending: str
    after: str

    def with_last_words(self, words):
        """The whole program, which prints that line if it gets to the end of main."""
        body = f'{self.body}\nputs("{words}");\n{self.ending}'
        return f"#include <stdio.h>\n{self.before}{self.head}{body}}}{self.after}"


def take_apart(text):
    code = only_code(text)
    mains = list(MAIN.finditer(code))
    if len(mains) != 1 or open_conditions(text[: mains[0].start()]):
        raise CannotOpen("it has no single main outside #if")
    start, first = mains[0].span()
    try:
        end = first + depths(code[first:]).index(-1)
    except ValueError:
        raise CannotOpen("its brackets only match after preprocessing") from None
    last = LAST_STATEMENT.search(code, first - 1, end)
    stop = last.end() - len(last[0].lstrip()) if last else end
    if open_conditions(text[:stop]):
        stop = end
    return Program(
        text[:start], text[start:first], text[first:stop], text[stop:end], text[end + 1 :]
    )


def returns_as_exits(body):
    code, scopes, pieces, done = only_code(body), [], [], 0
    for match in re.finditer(r"[{}]|\breturn\b([^;{}]*);", code):
        if match[0] == "{":
            scopes.append(bool(OPENS_FUNCTION.search(code[: match.start()][-300:])))
        elif match[0] == "}":
            scopes.pop()
        elif not any(scopes):
            status = body[slice(*match.span(1))].strip() or 0
            pieces += [body[done : match.start()], f"exit({status});"]
            done = match.end()
    return "".join(pieces) + body[done:]


def arguments(head):
    """Declarations of main's parameters, with what a program cell gets."""
    parameters = MAIN.search(only_code(head))[1].split(",")
    names = [re.findall(r"\w+", parameter)[-1:] for parameter in parameters]
    if len(names) < 2 or names[0] == ["int"]:
        return ""
    [count], [words] = names[:2]
    const = "const " * ("const" in parameters[1])
    return (
        f'int {count} = 1;\nchar program_name[] = "./cell";\n'
        f"{const}char *program_words[] = {{program_name, nullptr}}, **{words} = program_words;\n"
    )


def check_can_open(program):
    outside = program.before + program.after
    if shadowed := declared_names(program.body) & declared_names(outside):
        raise CannotOpen(f"main's {min(shadowed)} hides a global")
    code = only_code(program.body)
    if re.search(r"\bgoto\b", code):
        raise CannotOpen("main has a goto")
    for directive in DIRECTIVE.finditer(without_comments(outside + program.body)):
        macro = re.match(r"\s*#\s*define\s+(\w+).*\breturn\b", directive[0], re.DOTALL)
        if macro and re.search(rf"\b{macro[1]}\b", code):
            raise CannotOpen(f"main returns from within the macro {macro[1]}")


def cut_at_blank_lines(text):
    code = only_code(text)
    depth, cells, start = depths(code), [], 0
    hidden = [m.span() for pattern in (NOT_CODE, DIRECTIVE) for m in pattern.finditer(text)]
    for gap in re.finditer(r"\n\s*\n", text):
        at = gap.end() - 1
        if (
            depth[at] == 0
            and code[start:at].rstrip()[-1:] in ("", ";", "}")
            and without_comments(text[start:at]).strip()
            and not re.match(r"\s*(else\b|catch\b|while\s*\([^;{]*\)\s*;|;)", code[at:])
            and not any(first <= at < last for first, last in hidden)
            and not open_conditions(text[:at])
        ):
            cells.append(text[start:at])
            start = at + 1
    return [cell.strip("\n") for cell in (*cells, text[start:]) if cell.strip()]


def cut_program(text):
    """The cells. Raises CannotOpen."""
    program = take_apart(text.replace("\r\n", "\n"))
    check_can_open(program)
    status = LAST_STATEMENT.search(";" + only_code(program.ending))
    # The last statement is dropped, but not a call in it.
    ending = re.sub(r"^\S*?(return|exit)\b([^;]*);", r"(void)(\2);", program.ending)
    if not status or not re.search(r"\w\s*\(", status[1]):
        ending = ""
    statements = arguments(program.head) + returns_as_exits(program.body) + ending
    return cut_at_blank_lines(f"{program.before}{program.after}\n{statements}")
