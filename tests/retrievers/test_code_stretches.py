"""The sum over a file's stretches is what lizard finds in the whole."""

import random

import pytest

from tidings.retrievers.code.analyzers import figures, stretches

# Whole declarations, some of which hold what looks like the start of a function.
PARTS = {
    "file.py": [
        'def f(a, b=(1, 2)):\n    """Doc."""\n    return a or b  # why\n',
        "@wraps(f)\ndef g():\n    def inner(self):\n        if a:\n            pass\n\n    def other(cls): pass\n",
        "class A:\n    x = 1\n\n    def m(self):\n        for a in b:\n            pass\n\n    def n(self): ...\n",
        'CODE = """\ndef not_one():\n    if a: pass\n"""\n',
        "CODE = f'''{a}\n    def not_one(self): {b if c else d}\n'''\n",
        "if a:\n    def h(self):\n        return [\n1]\nelse:\n    h = None\n",
        "broken = [\n",
        "# lizard forgives\n",
        "# GENERATED CODE\n",
    ],
    "file.go": [
        "// F does.\nfunc F(a int) int {\n\tif a > 0 && b {\n\t\treturn 1\n\t}\n\treturn 0\n}\n",
        "func (t *T) M() {\n\tgo func() {\n\t\tfor {\n\t\t}\n\t}()\n}\n",
        "type T struct {\n\tf func()\n}\n",
        "var code = `\n}\n\nfunc notOne() {\n}\n`\n",
        "/*\n}\n\nfunc gone() {\n}\n*/\n",
        "func open() {\n\tif a {\n}\n",
        "}\n",
        "var table = T{\n",
    ],
    "file.rb": [
        'def f(a)\n  return 1 if a\n  "#{a} b"\nend\n',
        "class A\n  def m\n    a.each do |b|\n      c\n    end\n  end\n\n  # Why.\n  def n\n    a && b\n  end\nend\n",
        "def outer\n  def a\n  end\n\n  def b\n  end\nend\n",
        "CODE = <<~RUBY\n  def a\n  end\n\n  def b\n  end\nRUBY\n",
        "CODE = %q(\nend\n\ndef b\nend\n)\n",
        "CODE = '\nend\n\ndef b\nend\n'\n",
        'it "works" do\n  def a\n  end\n\n  def b\n  end\nend\n',
        "=begin\nend\n\ndef gone\nend\n=end\n",
    ],
}


@pytest.fixture(autouse=True)
def cut_everywhere(monkeypatch):
    monkeypatch.setattr(stretches, "SHORTEST", 1)
    monkeypatch.setattr(stretches, "_known", {})


@pytest.mark.parametrize("name", PARTS)
def test_stretches_add_up_to_the_whole(name):
    chance = random.Random(1)
    for _ in range(100):
        text = "\n".join(chance.choices(PARTS[name], k=chance.randrange(7)))
        assert stretches.figures_of(name, text) == figures.read(name, text).figures, text


@pytest.mark.parametrize("name", PARTS)
def test_a_new_version_costs_only_the_function_that_changed(name, monkeypatch):
    function, read = PARTS[name][0], []
    stretches.figures_of(name, "\n".join([function] * 40))
    monkeypatch.setattr(stretches, "read", lambda name, text: read.append(text) or figures.read(name, text))
    text = "\n".join([*[function] * 20, function.replace("return", "return 2,", 1), *[function] * 19])
    assert stretches.figures_of(name, text).functions == 40
    assert len(read) == 1
    assert len(read[0]) < 3 * len(function)
