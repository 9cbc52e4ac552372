"""The programming language of source code: by its file's suffix, or else by the phrases that it has most of."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Each with its suffixes, and a pattern for what is common in it and rare in the others.
_LANGUAGES = {
    "c": ("c h", r"^#\s*(include [<\"][\w/.-]+\.h|define |ifn?def |endif)|\b(typedef|unsigned|extern) \w|\bmalloc\("),
    "coq": ("", r"^\s*(Proof|Qed|Defined)\.|^\s*(Require|From \w+ Require) |^\s*(Definition|Fixpoint|Lemma) \w+ .*:"),
    "cpp": (
        "cc cpp cxx hh hpp hxx tcc cu cuh",
        r"std::\w|^#include <\w+>|\btemplate ?<|\btypename |^\s*(public|private):|\bnullptr\b|^\s*namespace \w+ ?\{?$",
    ),
    "csharp": (
        "cs",
        r"^using [A-Z][\w.]*;|\{ get; |\bConsole\.Write|\bpublic (override|async|string|bool) |^namespace [A-Z]\w+\.",
    ),
    "css": ("css scss", r"^\s*(color|margin|padding|display|background|border|width|font)[\w-]*: ?[^;\n]+;"),
    "dart": ("dart", r"^import '(package|dart):|@override$|\bFuture<"),
    "elixir": ("ex exs", r"^\s*(defmodule|defp?) .* do$|^\s*@(moduledoc|spec) "),
    "erlang": ("erl hrl", r"^-(module|export|spec|record|define|include)\b|^[a-z]\w*\(.*\) (when .* )?->|^%%"),
    "fortran": ("f f90 f95", r"(?i:^\s*(subroutine \w+ ?\(|implicit none|end ?(do|subroutine)\b)|, intent\()"),
    "go": ("go", r"^package \w+$|^func [(\w]|\w := |\berr != nil|^import [(\"]|^type \w+ (struct|interface)"),
    "haskell": ("hs", r"^\w+ :: |^import qualified |^module [A-Z].* where|\bderiving \("),
    "java": (
        "java",
        r"^(import|package) (static )?[a-z]+(\.[\w*]+)+;|@Override|\bSystem\.(out|err)\.|\) throws [A-Z]"
        r"|^\s*(public|private|protected) (static |final |abstract )*(void|class|int|boolean|[A-Z][\w<>]*) \w",
    ),
    "javascript": (
        "js jsx mjs cjs",
        r"\brequire\(['\"]|\bmodule\.exports|\bconsole\.log|^\s*(var|const|let) \w+ = "
        r"|\bfunction ?\w*\([\w, ]*\) ?\{|^export default| from ['\"].*;$",
    ),
    "julia": ("jl", r"^using [A-Z]\w+$|^\s*function \w+!?\(.*::|^\s*mutable struct "),
    "kotlin": ("kt kts", r"\bfun \w+\(|^import [a-z]+(\.\w+)+\.[A-Z]\w+$|\bdata class "),
    "lean": ("lean", r"^(theorem|lemma) \S+ .*:|:= by\b|^import Mathlib"),
    "lisp": ("lisp el scm rkt clj", r"^\s*\((def[a-z-]*|let\*?|setq|lambda|provide) [\w(\[']"),
    "lua": ("lua", r"^\s*local (function )?[\w.,]+ ?[=(]|~= |\bi?pairs\(|^function \w+[.:]\w+ ?\("),
    "ocaml": ("ml mli", r"^\s*let (rec )?\w+ .*= ?(function| in)?$|\bmatch .* with$|^open [A-Z]|^val \w+ ?:"),
    "perl": (
        "pl pm",
        r"\bmy [$@%(]|^\s*sub \w+|^use (strict|warnings)|=~ |^=(head\d|cut|item|pod)|^package \w+(::\w+)*;|^#!.*perl",
    ),
    "php": ("php", r"<\?php|\$this->|\bfunction \w+\(.*\$|^(use|namespace) \w+\\|public function "),
    "powershell": ("ps1 psm1", r"\b(Get|Set|New|Write)-[A-Z]\w+ [-$\"]|\[Parameter\("),
    "python": (
        "py pyi",
        r"^\s*(def \w+\(.*[:,(]$|class \w+(\(.*\))?:|elif |from [\w.]+ import |import \w+$|\"\"\"|>>> )"
        r"|\bis (not )?None\b|^#!.*python",
    ),
    "r": ("r", r"\w <- |\blibrary\(\w|%>%"),
    "ruby": (
        "rb",
        r"^\s*(def [\w.?!=]+(\(.*\))?$|require(_relative)? ['\"]|module [A-Z]|class [A-Z][\w:]*( < .*)?$"
        r"|attr_\w+ :|elsif [^(])| do \|\w|frozen_string",
    ),
    "rust": (
        "rs",
        r"\bfn \w+[(<]|\blet mut |^\s*(pub )?use \w+::|^\s*#!?\[\w|^\s*impl[ <]|&(mut )?self\b"
        r"|^\s*pub (struct|enum|mod|const|type) |\w!\(",
    ),
    "scala": ("scala", r"\bcase class |\bdef \w+.*\): [A-Z]\S* =|^\s*(object|trait) [A-Z]"),
    "shell": ("sh bash zsh", r"^\s*(fi|esac|done)$|; (then|do)$|^#!.*sh$|;;$|\[\[ |\"\$\{?\w+\}?\"|^\s*echo "),
    "sql": (
        "sql",
        r"^\s*(CREATE|ALTER|DROP|SELECT|INSERT INTO|GRANT|REVOKE|FROM|WHERE|RETURNS|LANGUAGE) "
        r"|(?i:^(create table|select .* from) )",
    ),
    "swift": ("swift", r"^import (Foundation|UIKit|SwiftUI)|\bguard let |\bfunc \w+\(.*\) -> "),
    "tcl": (
        "tcl",
        r"^\s*(proc \S+ \{|set \w+ +[\[$\"{\d]|package (require|provide) |namespace (eval|export) "
        r"|variable \w)|\[expr ",
    ),
    "typescript": ("ts tsx", r"^export (interface|type|declare) |\w\??: (string|number|boolean|void)[;,)\[ ]"),
}
_BY_SUFFIX = {suffix: name for name, (suffixes, _) in _LANGUAGES.items() for suffix in suffixes.split()}


def by_name(paths: pa.Array) -> pa.Array:
    """Null unless it is the path of a source file. A URL's suffix, such as .php or .pl, says nothing of its page."""
    suffixes = pc.extract_regex(paths, r"^[^:?]*[^/:?]\.(?P<suffix>[a-zA-Z][a-zA-Z0-9]{0,4})$").flatten()[0]
    return pa.array(_BY_SUFFIX.values()).take(pc.index_in(pc.utf8_lower(suffixes), pa.array(_BY_SUFFIX)))


def by_content(texts: pa.Array) -> pa.Array:
    """Null where no language has any of its phrases."""
    counts = np.array([pc.count_substring_regex(texts, f"(?m){pattern}") for _, pattern in _LANGUAGES.values()])
    return pa.array(_LANGUAGES).take(pa.array(counts.argmax(axis=0), mask=~counts.any(axis=0)))
