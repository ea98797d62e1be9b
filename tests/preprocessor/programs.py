"""Random programs for a preprocessor. Few names are used, so that macros often meet each other."""

import random


def words(text):
    return text.split()


OBJECTS = ["A", "B", "C", "AB", "A1", "NONE"]
FUNCTIONS = {
    "F": ["x"],
    "G": ["x", "y"],
    "AF": ["x"],
    "Z": [],
    "V": ["..."],
    "W": ["x", "..."],
    "N": ["x", "rest..."],
}
MACROS = [*OBJECTS, *FUNCTIONS]
WORDS = ["a", "b", "1", "2", "0x1f", "e3"]
# Some are in parentheses because `g++ -E` may print them joined to the word before.
OTHERS = words(
    r"""+ - * = == > >> -> . :: ; & && ! (1.5e+3) (1'000) "s" "a\n\"b" '\\' '"' (L"w") """
)
NUMBERS = words("""0 1 2 3 7 63 64 65 010 0x10 0b101 1'0 0u 1u 2U 3ul 5LL true false unknown
    0x7fffffffffffffff 0xffffffffffffffff 9223372036854775807 4294967296""")
CHARACTERS = words(r"""'a' '\0' '\n' '\377' '\x80' '\\' '\'' '\e' 'ab' 'é' '\1a'
    L'a' L'\xffffffff' u'a' u'é' U'\xffffffff' U'\u20ac' u8'a'""")
UNARY = words("- + ~ ! not compl")
BINARY = words("+ - * / % << >> < > <= >= == != & | ^ && || and or xor bitand bitor not_eq")


class Program:
    """`files` maps a name to its text. The first is the program, and the rest are its headers."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.name = f"case{seed}.cpp"
        self.files = {self.name: ""}
        lines = [self.define(name) for name in MACROS if self.chance(0.8)]
        self.files[self.name] = self.typed(lines + self.lines(8, depth=2))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice([choice for some in choices for choice in some])

    def joined(self, pieces):
        """Where no token can change by it, a space may be missing or be a comment."""
        text = ""
        for piece in filter(None, pieces):
            may_touch = text[-1:] in "(),;" or piece[0] in "(),;"
            text += self.pick([" ", " ", "  ", "\t", " /* , ) */"], [""] * 5 * may_touch) + piece
        return text

    def call(self, parameters, depth):
        name = self.pick(FUNCTIONS)
        count = len(FUNCTIONS[name])
        if "..." in "".join(FUNCTIONS[name]):
            count += self.pick([-1, 0, 1])
        pieces = [self.pick([name] * 9, parameters[:1]), "("]
        for i in range(count):
            pieces += ["," * (i > 0), self.text(self.pick([0, 1, 1, 1, 2]), parameters, depth - 1)]
        return self.joined([*pieces, ")"])

    def text(self, count, parameters=(), depth=2):
        pieces = []
        for _ in range(count):
            if depth and self.chance(0.35):
                pieces.append(self.call(parameters, depth))
            elif depth and self.chance(0.08):
                pieces.append(f"({self.text(1, parameters, depth - 1)})")
            else:
                others = [self.pick(OTHERS), self.pick(OTHERS), self.pick(FUNCTIONS)]
                pieces.append(self.pick(OBJECTS, WORDS[:3], others, list(parameters) * 5))
        return self.joined(pieces)

    def optional(self, parameters):
        return f"__VA_OPT__({self.body(self.pick([0, 1, 2]), parameters, may_opt=False)})"

    def body(self, count, parameters, may_opt):
        def operand():
            if may_opt and self.chance(0.2):
                return self.optional(parameters)
            return self.pick(["A", "A", "B", "F", "1"], parameters * 4)

        pieces = []
        for _ in range(count):
            kind = self.pick(["text"] * 5, ["paste", "string", "optional", "comma"])
            if kind == "paste":
                operands = [operand() for _ in range(self.pick([2, 2, 3]))]
                pieces.append(self.pick(["##", " ## "]).join(operands))
            elif kind == "string" and parameters:
                opts = may_opt and self.chance(0.3)
                pieces.append("#" + (self.optional(parameters) if opts else self.pick(parameters)))
            elif kind == "optional" and may_opt:
                pieces.append(self.optional(parameters))
            elif kind == "comma" and parameters[-1:] in (["__VA_ARGS__"], ["rest"]):
                pieces.append(f"(gnu, ## {parameters[-1]})")
            else:
                pieces.append(self.text(1, parameters, depth=1))
        return self.joined(pieces)

    def define(self, name):
        written = FUNCTIONS.get(name, [])
        parameters = [word.removesuffix("...") or "__VA_ARGS__" for word in written]
        head = f"{name}({', '.join(written)})" if name in FUNCTIONS else name
        count = 0 if name == "NONE" else self.pick([1, 1, 2, 3])
        return f"#undef {name}\n#define {head} {self.body(count, parameters, '...' in written)}"

    def expression(self, depth):
        if not depth or self.chance(0.15):
            name = self.pick(MACROS, ["__LINE__", "unknown"])
            tests = [f"defined {name}", f"defined({name})", "__LINE__"]
            return self.pick(NUMBERS, CHARACTERS, tests * 2)
        a, b, c = (self.expression(depth - 1) for _ in range(3))
        sign = self.pick(BINARY)
        # Where a division by zero is skipped, g++ gives it a type that the standard does not.
        binary = f"({a} {sign} ({b} | 1))" if sign in "/%" else f"{a} {sign} {b}"
        rest = [f"{self.pick(UNARY)} {a}", f"(-1 * {a})", f"({a} ? {b} : {c})", f"({a}, {b})"]
        rest.append(f"(0 && {a} / 0)")
        return self.pick([binary, f"({binary})"] * 4, rest)

    def condition(self):
        value = self.expression(3)
        return self.pick([value, f"({value}) < 0", f"({value}) & 2", f"({value}) * 0 - 1 > 0"])

    def conditional(self, depth):
        name = self.pick(MACROS)
        lines = [self.pick([f"#if {self.condition()}"] * 4, [f"#ifdef {name}", f"#ifndef {name}"])]
        for directive in [f"#elif {self.condition()}", "#else"]:
            lines += ["taken __LINE__", *self.lines(1, depth - 1)]
            lines += [directive] if self.chance(0.6) else []
        return [*lines, "#endif"]

    def include(self, depth):
        name = f"{self.name}.{len(self.files)}.h"
        self.files[name] = ""
        guard = "GUARD_" + name.replace(".", "_")
        before, after = self.pick(
            [
                ([], []),
                (["#pragma once"], []),
                ([f"#ifndef {guard}", f"#define {guard}"], ["#endif"]),
            ]
        )
        # The compiler takes files with the same text for the same file.
        self.files[name] = self.typed([f"// {name}", *before, *self.lines(2, depth - 1), *after])
        return [
            f'#include "{name}"',
            f'#define HEADER "{name}"',
            "#include HEADER",
            "#undef HEADER",
        ]

    def lines(self, count, depth):
        lines = []
        for _ in range(count):
            name = self.pick(MACROS)
            kind = self.pick(
                ["text"] * 8, ["define", "undef", "push", "line"], ["if"] * 3, ["file"]
            )
            if kind == "define":
                lines.append(self.define(name))
            elif kind == "undef":
                lines.append(f"#undef {name}")
            elif kind == "line":
                lines.append(f"#line {self.random.randrange(1, 999)}")
            elif kind == "push" and depth:
                lines += [f'#pragma push_macro("{name}")', self.define(name)]
                lines += [*self.lines(1, depth - 1), f'#pragma pop_macro("{name}")']
            elif kind == "if" and depth:
                lines += self.conditional(depth)
            elif kind == "file" and depth:
                lines += self.include(depth)
            else:
                text = self.text(3)
                lines.append((text.replace("(", "\n(\n", 1) if self.chance(0.1) else text) + " ;")
        return lines

    def typed(self, lines):
        """Adds what a preprocessor must see through: comments, and continuations anywhere."""
        text = ""
        for line in lines:
            if line.startswith("#"):
                line = self.pick(["#"] * 9, [" # ", "/* \n */#", "%:"]) + line[1:]
            line += self.pick([""] * 9, [" // it's (", " /* two\nlines */"])
            if self.chance(0.15) and "__LINE__" not in line:
                at = self.random.randrange(len(line))
                line = line[:at] + "\\\n" + line[at:]
            text += line + "\n"
        return text
