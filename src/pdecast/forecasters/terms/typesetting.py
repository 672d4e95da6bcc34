"""A written equation as SymPy's equations and as LaTeX."""

import re
from collections.abc import Mapping

import sympy
from sympy.printing.latex import LatexPrinter

from pdecast.forecasters.terms.notation import Written, rounded

TIME = sympy.Symbol("t")


def as_sympy(written: Written, time_order: int) -> list[sympy.Eq]:
    return [
        sympy.Eq(
            sympy.Derivative(_plain(written.symbols[name]), (TIME, time_order)),
            sympy.Add(*(value * _plain(written.symbols[term]) for term, value in terms.items())),
            evaluate=False,
        )
        for name, terms in written.equations.items()
    ]


def as_latex(
    written: Written, time_order: int, uncertainty: Mapping[str, Mapping[str, float]]
) -> str:
    printer, lines = _Printer({"mul_symbol": r"\, "}), []
    for name, terms in written.equations.items():
        rate = sympy.Derivative(_plain(written.symbols[name]), (TIME, time_order))
        right = ""
        for term, value in terms.items():
            value = rounded(value, uncertainty.get(name, {}).get(term, 0.0))
            factors = [] if abs(value) == 1 and term != "1" else [sympy.Float(abs(value))]
            factors += [] if term == "1" else [_plain(written.symbols[term])]
            right += (" - " if value < 0 else " + ") + r"\, ".join(map(printer.doprint, factors))
        lines.append((printer.doprint(rate), right.removeprefix(" +").strip() or "0"))
    if len(lines) == 1:
        return " = ".join(lines[0])
    rows = r" \\ ".join(" &= ".join(line) for line in lines)
    return rf"\begin{{aligned}} {rows} \end{{aligned}}"


def _plain(expression: sympy.Expr) -> sympy.Expr:
    """With an ordinary symbol for time, and floats for the fractions that units left."""
    expression = sympy.sympify(expression, strict=True)
    numbers = {n: sympy.Float(n) for n in expression.atoms(sympy.Rational) if n.q > 1000}
    return expression.xreplace(numbers | dict.fromkeys(expression.atoms(sympy.Dummy), TIME))


class _Printer(LatexPrinter):
    """Writes a field without its arguments, and a derivative as a subscript."""

    def _name(self, name: str) -> str:
        """A name from a file is text, and never a command."""
        name = re.sub(r"[^\w]+", "_", name).strip("_")
        text = super()._deal_with_super_sub(name)
        return re.sub(r"^[A-Za-z]{2,}", lambda word: rf"\mathrm{{{word[0]}}}", text)

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self._name(symbol.name)

    def _print_AppliedUndef(self, field: sympy.Expr, exp: str | None = None) -> str:
        return self._name(field.name) + (f"^{{{exp}}}" if exp else "")

    def _print_Derivative(self, derivative: sympy.Derivative) -> str:
        inner = self._print(derivative.expr)
        inner = (
            inner
            if re.fullmatch(r"\\?\w+({\w+})?", inner) and "_" not in inner
            else rf"\left({inner}\right)"
        )
        return f"{inner}_{{{' '.join(map(self._print, derivative.variables))}}}"

    def _print_Pow(self, power: sympy.Pow) -> str:
        if power.base.is_Derivative and power.exp > 0:
            return f"{self._print(power.base)}^{{{self._print(power.exp)}}}"
        return super()._print_Pow(power)

    def _print_Float(self, number: sympy.Float) -> str:
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", f"{float(number):.6g}")

    def _print_invlap(self, node: sympy.Expr) -> str:
        return rf"\nabla^{{-2}} {self._print(node.args[0])}"

    def _print_mean(self, node: sympy.Expr) -> str:
        return rf"\langle {self._print(node.args[0])} \rangle"
