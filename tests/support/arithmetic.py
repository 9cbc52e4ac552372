"""Generated mathematics, in the ways that people and programs write it. None of it is personal."""

import math
import random

_SETTINGS = (
    *("{}", "{}", "{}.", "${}$", "$${}$$", "\\({}\\)", "\\[ {} \\]", "\\boxed{{{}}}", "What is {}?", "Compute {}."),
    *("So we get {}, as claimed.", "The answer is {}", "#### {}", "x = {}", "y={}", ">>> {}", "print({})", "<<{}>>"),
    *("assert f(n) == {}", "Step 2: {}\nStep 3: check it.", "Berechne {} im Kopf.", "计算{}的值。", "({})", "- {}"),
    *("\\text{{total}} = {}", "Call this number $N = {}$.", "Each cell holds {} in all.", "The sum will reach {}."),
)
_SEPARATORS = ("", "", "", "", ",", ",", " ", ".", "\\,", "{,}", "\u202f", "_", "'")


class _Writer:
    """Writes one expression, in one style."""

    def __init__(self, chance: random.Random) -> None:
        self.chance, self.pick = chance, chance.choice
        self.separator, self.minus = self.pick(_SEPARATORS), self.pick("---−")
        self.spacing = self.pick(("{}", "{}", "{}", " {} ", " {} ", " {} ", " {}", "{} "))
        self.longest = self.pick((3, 4, 4, 7, 12, 19))

    def integer(self, longest=None):
        digits = self.chance.randint(1, longest or self.longest)
        number = self.chance.randrange(10 ** (digits - 1), 10**digits)
        return round(number, -self.chance.randrange(digits)) if self.chance.random() < 0.2 else number

    def written(self, number):
        return f"{number:,}".replace(",", self.separator).replace("-", self.minus)

    def operand(self):
        if self.separator != "." and self.chance.random() < 0.2:
            return f"{self.written(self.integer(4))}.{self.integer(self.pick((2, 3, 9)))}"
        return self.written(self.integer())

    def sign(self, *signs):
        sign = self.pick(signs).replace("-", self.minus)
        return self.spacing.format(sign) + " " * sign[-1].isalpha()

    def chain(self, *signs):
        text = self.operand()
        for _ in range(self.pick((1, 1, 2, 3, 5))):
            text += self.sign(*signs) + self.operand()
        return text

    def equation(self, text, value):
        return text + self.pick(("", self.sign("=") + self.written(value), self.sign("=") + "?"))

    def sum(self):
        terms = [self.integer() for _ in range(self.chance.randint(2, 5))]
        return self.equation(self.sign("+").join(map(self.written, terms)), sum(terms))

    def difference(self):
        first, second = self.integer(), self.integer()
        return self.equation(self.written(first) + self.sign("-") + self.written(second), first - second)

    def mixed(self):
        return self.chain("+", "-") + self.sign("=") + self.operand()

    def product(self):
        first, second = self.integer(), self.integer()
        times = self.sign("*", "×", "x", "·", "\\times", "\\cdot")
        return self.equation(self.written(first) + times + self.written(second), first * second)

    def brackets(self):
        left, right = (f"{self.pick(('', 'f', self.operand()))}({self.chain('+', '-', '*')})" for _ in range(2))
        return left + self.sign("+", "-", "*", "/") + self.pick((right, self.operand()))

    def polynomial(self):
        term = self.pick(("x", "x^2", "x^{3}", "x²", "n!", "a_n", "a[i]", "\\pi", "π", "\\sqrt{2}", "|x|", "5%", "y'"))
        return self.pick(("", str(self.integer(2)))) + term + self.sign("+", "-") + self.chain("+", "-")

    def power(self):
        base, exponent = self.chance.randint(2, 99), self.chance.randint(2, 40)
        power = self.pick(("{}^{}", "{}^{{{}}}", "{}**{}", "pow({}, {})")).format(base, exponent)
        offset = self.pick((0, 1, self.integer()))
        return self.equation(power + (self.sign("+") + self.written(offset) if offset else ""), base**exponent + offset)

    def fraction(self):
        forms = ("{}/{}", "{} / {}", "\\frac{{{}}}{{{}}}", "{} ÷ {}", "Fraction({}, {})", "{} mod {}", "gcd({}, {})")
        return self.pick(forms).format(self.written(self.integer()), self.written(self.integer()))

    def scientific(self):
        forms = ("{}e+{}", "{}E+{}", "{}e-{}", "{}e{}", "{} × 10^{}", "{}\\times10^{{+{}}}", "{}D+{}", "{}*10**-{}")
        return self.pick(forms).format(f"{self.chance.uniform(1, 10):.{self.chance.randint(0, 16)}f}", self.integer())

    def complex(self):
        return self.pick(("", self.minus)) + self.operand() + self.sign("+", "-") + self.operand() + self.pick("ijI")

    def sequence(self):
        first, step, count = self.integer(), self.integer(3), self.chance.randint(4, 12)
        terms = self.pick(([first + step * n for n in range(count)], [first * 3**n for n in range(count)]))
        return self.pick((", ", ",", " ", "; ", "\n")).join(map(str, terms)) + self.pick(("", ", ...", ", \\ldots"))

    def matrix(self):
        size, signs = self.chance.randint(2, 5), self.pick((("",), ("",), ("", "-"), ("+", "-")))
        rows = [[self.pick(signs) + str(self.integer()) for _ in range(size)] for _ in range(size)]
        opening, between, below, closing = self.pick(
            (
                ("[[", ", ", "], [", "]]"),
                ("[[", " ", "]\n [", "]]"),
                ("[", " ", "; ", "]"),
                ("\\begin{pmatrix}", " & ", " \\\\ ", "\\end{pmatrix}"),
                ("| ", " ", " |\n| ", " |"),
                ("\n", " ", "\n", "\n"),
            )
        )
        return opening + below.join(between.join(row) for row in rows) + closing

    def big_integer(self):
        n = self.chance.randint(10, 40)
        named = ((f"{n}!", math.factorial(n)), (f"C({2 * n}, {n})", math.comb(2 * n, n)), ("N", self.integer(40)))
        name, value = self.pick(named)
        return name + self.sign("=") + self.written(value)

    def in_words(self):
        forms = ("{} plus {}", "{} times {}", "the sum of {} and {}", "{} divided by {}", "the digits of {} and {}")
        return self.pick(forms).format(self.written(self.integer()), self.written(self.integer()))


_FORMS = (
    *(_Writer.sum, _Writer.sum, _Writer.difference, _Writer.mixed, _Writer.product, _Writer.brackets),
    *(_Writer.polynomial, _Writer.power, _Writer.fraction, _Writer.scientific, _Writer.complex, _Writer.sequence),
    *(_Writer.matrix, _Writer.big_integer, _Writer.in_words),
)


def texts(count, seed=0):
    chance = random.Random(seed)
    return [chance.choice(_SETTINGS).format(chance.choice(_FORMS)(_Writer(chance))) for _ in range(count)]
