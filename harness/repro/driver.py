"""The body of a repro's `reproduce()`: it joins the entry point's function to the rule's probe.

A probe asks for what it needs by the names of its parameters:

    compiled            a `Run` of the case through the entry point and the pass
    baseline            the `Run` that it must agree with: eager, or the same entry point with no pass
    compiled_with       gives a `Run` through the entry point and any other compiler
    the_pass            the pass, or `no_pass` where the finding shows without one
    replacing_inductor  puts a function in Inductor's place; the probe then chooses the stand-in
    state               the case's parameters, buffers and global tensors
"""

import ast
import keyword
import math
from collections.abc import Callable, Collection
from typing import Any

from harness.core.findings import Finding
from harness.core.names import Depth, Manner
from harness.core.recipe import Probe, Recipe, split_call
from harness.core.settings import Settings
from harness.repro.inline import Inliner, parameters_of

_WIDTH = 116
_GRAD_MODES = {Manner.NO_GRAD: "no_grad", Manner.INFERENCE_MODE: "inference_mode"}
_BACKWARDS = {Manner.ONE_OUTPUT: "backward_from_one_output", Manner.BACKWARD_TWICE: "backward_twice"}


def manner_of(probe: Probe, recipe: Recipe) -> Manner:
    """A repro makes every call as the harness made the last one that the finding needs."""
    manners = recipe.manners[: probe.arguments.get("calls", 1)]
    return manners[-1] if manners else Manner.PLAIN


def substitutes(probe: Probe, recipe: Recipe) -> dict[str, str]:
    """Functions to copy in the place of others, because they are simpler or because the finding needs them."""
    found = dict(probe.instead)
    if recipe.plain_values:
        for name in ("leaves_of", "given_leaves"):
            found[f"harness.repro.trees:{name}"] = "torch.utils._pytree:tree_leaves"
    if recipe.has_wrappers:
        found["harness.repro.running:tangents_for"] = "harness.repro.subclasses:wrapped_tangents_for"
        found.setdefault("harness.repro.probes:assert_close", "harness.repro.subclasses:assert_parts_close")
    else:
        found["harness.repro.subclasses:on_plain_tensors"] = "harness.repro.subclasses:as_they_are"
    if recipe.own_backward:
        found["harness.repro.running:with_backward"] = "harness.repro.training:with_its_gradients"
    if backward := _BACKWARDS.get(manner_of(probe, recipe)):
        found["harness.repro.running:backward"] = f"harness.repro.running:{backward}"
    return found


class Driver:
    def __init__(self, finding: Finding, recipe: Recipe, settings: Settings, inliner: Inliner) -> None:
        assert finding.probe
        self.probe = probe = finding.probe
        self.depth, self.antidotes = finding.depth, finding.antidotes
        self.place, self.culprit = finding.place, finding.culprit
        self._in_a_pass = bool(self.place and self.place.in_a_pass)
        self.recipe, self.settings = recipe, settings
        self.use = inliner.use
        self._contexts = [f"{self.use(each)}()" for each in recipe.contexts]
        self._manner = manner_of(probe, recipe)
        self._backward = recipe.training and probe.backward and self._manner not in _GRAD_MODES
        self._backward |= recipe.own_backward
        self._threads = recipe.threads
        if finding.value and finding.depth == Depth.INDUCTOR and settings.device == "cpu":
            self._threads = recipe.threads or recipe.usual_threads  # a kernel's numbers depend on how it is split
        self._asked = parameters_of(probe.function)
        self._draw_inputs = "make_inputs"
        self._lines: list[str] = []
        self._foreign_imports: list[str] = []

    def lines(self, imported_by_the_case: Collection[str]) -> list[str]:
        self._the_pass = self._import_pass()
        self._apply_antidotes()
        self._apply_settings()
        self._find_state()
        self._wrap_inputs(imported_by_the_case)
        self._define_compiled_with()
        self._call_probe()
        if not self._foreign_imports:
            return self._lines
        path = f'{self.use("sys:")}.path.append("")  # the current folder'
        return [path, *sorted(self._foreign_imports, key=lambda line: line.split(" as ")[0]), "", *self._lines]

    def _running(self, name: str) -> str:
        return self.use(f"harness.repro.running:{name}")

    def _import_pass(self) -> str:
        if self.place:
            pipeline, count = self._imported(self.settings.compiler, "pipeline"), self.place.passes_before
            the_pass = f"{pipeline}.passes[{count}]" if self._in_a_pass else f"{pipeline}.compiler"
            comment = f"  # {' '.join(self.culprit.split())}" if self.culprit else ""
            self._lines.append(f"earlier_passes, the_pass = {pipeline}.passes[:{count}], {the_pass}{comment}")
            return "the_pass"
        if self.depth > Depth.TRACE:
            return self._imported(self.settings.compiler, "the_pass")
        if not self.settings.uses_torch_pass:
            # The finding needs no pass, but loading this one may change torch.
            self._lines.append(f"assert {self._imported(self.settings.compiler, 'the_pass')}  # loaded, but not run")
        return self._running("no_pass")

    def _imported(self, name: str, alias: str) -> str:
        """A user's module is imported late, so that the file stays a case that needs only torch."""
        module, _, attribute = name.rpartition(":")
        parts = [*module.split("."), attribute]
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
            self._foreign_imports.append(f"{alias} = {self.use('pkgutil:')}.resolve_name({name!r})")
        elif parts[0] == "torch":
            return self.use(name)
        else:
            self._foreign_imports.append(f"from {module} import {attribute} as {alias}")
        return alias

    def _apply_antidotes(self) -> None:
        if self.antidotes:
            self._lines.append("# Other bugs, which are known, would hide this one. The `with` below patches them.")
        for number, antidote in enumerate(self.antidotes):
            function, arguments = split_call(antidote)
            ours = function.startswith("harness.")
            name = self.use(function) if ours else self._imported(function, f"antidote_{number}")
            self._contexts.append(f"{name}({', '.join(map(_literal, arguments))})")

    def _apply_settings(self) -> None:
        for name, setting in self.settings.config.items():
            module, _, key = name.partition(".config.")
            is_plain = isinstance(setting, int | str) or (isinstance(setting, float) and math.isfinite(setting))
            value = _literal(setting) if is_plain else f'SETTINGS["config"][{_literal(name)}]'
            self._contexts.append(f"{self._config_module(module)}.patch({_literal(key)}, {value})")
        if self._threads:
            self._lines.append(f"{self.use('torch:')}.set_num_threads({self._threads})")
        if self.recipe.threads or (self._threads and "torch._inductor.config.cpp.threads" not in self.settings.config):
            self._contexts.append(f'{self._config_module("torch._inductor")}.patch("cpp.threads", {self._threads})')

    def _config_module(self, module: str) -> str:
        """Importing the entry point loads torch's three usual ones."""
        if module in ("torch._dynamo", "torch._functorch", "torch._inductor"):
            return f"{self.use('torch:')}.{module.removeprefix('torch.')}.config"
        return self.use(f"{module}:config")

    def _find_state(self) -> None:
        recipe = self.recipe
        needed = self._backward or recipe.whole_step or recipe.writes_state or "state" in self._asked
        self._has_state = needed and recipe.state != "none"
        if recipe.single_input:
            self._draw_inputs = f"{self._running('in_a_tuple')}(make_inputs)"
        if recipe.has_optimizer:
            resetting = self.use("harness.repro.training:resetting_optimizers")
            self._lines.append(f"draw_inputs = {resetting}({self._draw_inputs})")
            self._draw_inputs = "draw_inputs"
        if self._has_state and recipe.state == "own":
            self._lines.append("state = [*fn.parameters(), *fn.buffers()]")
        elif self._has_state:
            modules = "modules" if recipe.whole_step and not recipe.has_optimizer else "_"
            self._lines.append(
                f"{modules}, state = {self.use('harness.repro.state:used_by')}(fn, {self._draw_inputs}(), globals())"
            )

    def _wrap_inputs(self, imported: Collection[str]) -> None:
        wrapped = self._draw_inputs
        for module, wrapper in (("random", "seeding_python"), ("numpy", "seeding_numpy")):
            if module in imported:
                wrapped = f"{self._running(wrapper)}({wrapped})"
        if self.recipe.writes_state:
            wrapped = f"{self._running('restoring')}({wrapped}, state)"
        if self.recipe.shortened:
            wrapped = f"{self._running('shortening')}({wrapped}, {', '.join(map(str, self.recipe.shortened))})"
        if self.recipe.grown_seed is not None and self.probe.arguments.get("calls", 1) > 1:
            wrapped = f"{self._running('growing')}({wrapped}, seed={self.recipe.grown_seed})"
        if self.recipe.writes_a_computed_input and self._backward:
            wrapped = f"{self.use('harness.repro.training:keeping_gradients_as_given')}({wrapped})"
        if self.probe.same_inputs:
            wrapped = f"{self._running('drawn_once')}({wrapped})"
        if wrapped not in ("make_inputs", "draw_inputs"):
            self._lines.append(f"draw_inputs = {wrapped}")
            self._draw_inputs = "draw_inputs"

    def _run_of(self, function: str, backward: bool) -> str:
        if mode := _GRAD_MODES.get(self._manner):
            function = f"{self.use('torch:')}.{mode}()({function})"
        run = f"{self._running('forward_of')}({function}, {self._draw_inputs})"
        if not backward:
            return run
        state = ", state" if self._has_state else ""
        return f"{self._running('with_backward')}({run}{state})"

    def _define_compiled_with(self) -> None:
        entry, dynamic = self.use(self.recipe.entry), f"dynamic={self.settings.dynamic}"
        if self.recipe.whole_step:
            modules = {"none": "[]", "own": "[fn]", "observed": "modules"}[self.recipe.state]
            modules = "[]" if self.recipe.has_optimizer else modules
            if self.settings.has_own_tracer and self.recipe.entry.endswith("through_make_fx"):
                dynamic += f", tracer={self._imported(self.settings.entry, 'tracer')}"
            state = "state" if self._has_state else "[]"
            eager = f", {self._run_of('fn', backward=False)}" if self.recipe.training else ""
            body = [
                f"step = {entry}(fn, compiler, {modules}, {state}, {dynamic})",
                f"return {self._running('whole_step_of')}(step, {self._draw_inputs}{eager})",
            ]
        else:
            partitioner = self._imported(self.settings.partitioner_name, "partitioner")
            fn = "fn"
            if self.recipe.annotates_a_graph:
                fn = f"{self.use('harness.repro.training:with_annotations_in_force')}(fn)"
            body = [
                f"compiled = {entry}({fn}, compiler, compiler, {partitioner}, {dynamic})",
                f"return {self._run_of('compiled', self._backward)}",
            ]
        if self.place:
            body.insert(0, f"compiler = {self._running('after')}(earlier_passes, compiler)")
        if self._lines:
            self._lines.append("")
        self._lines += ["def compiled_with(compiler):", *indented(body), ""]

    def _with_pass(self) -> str:
        if self.recipe.around_pass and self.depth > Depth.TRACE and not self._in_a_pass:
            return f"{self.use(self.recipe.around_pass)}({self._the_pass})"
        return self._the_pass

    def _baseline(self) -> str:
        if self.probe.draws_of:
            replaying = self.use("harness.repro.draws:uncompiled_on_the_same_draws")
            return f"{replaying}(compiled_with({self._with_pass()}))"
        if self.depth == Depth.PARTITION and (self.place is None or self.place.exact):
            return f"compiled_with({self._running('no_pass')})"
        return self._run_of("fn", self._backward)

    def _call_probe(self) -> None:
        offered: dict[str, Callable[[], str]] = {
            "compiled": lambda: f"compiled_with({self._with_pass()})",
            "baseline": self._baseline,
            "compiled_with": lambda: "compiled_with",
            "the_pass": self._with_pass,
            "replacing_inductor": lambda: self.use(self.recipe.replacing_inductor),
            "state": lambda: "state" if self._has_state else "[]",
        }
        arguments = [f"{name}={offered[name]()}" for name in self._asked if name in offered]
        arguments += [f"{name}={self.use(helper)}" for name, helper in self.probe.helpers.items()]
        arguments += [f"{name}={_literal(value)}" for name, value in self.probe.arguments.items()]
        contexts = self._contexts
        uncompiled = self.depth == Depth.PARTITION and not self._in_a_pass
        if uncompiled and "replacing_inductor" not in self._asked:
            stand_in = self.use("harness.repro.regions:UncompiledRegion")
            contexts.append(f"{self.use(self.recipe.replacing_inductor)}({stand_in})")
        if self.probe.draws_of:
            parts = f"{self.use('harness.repro.draws:DrawingRegion')}, {self.use(self.probe.draws_of)}()"
            contexts.append(f"{self.use(self.recipe.replacing_inductor)}({self.use('functools:partial')}({parts}))")
        if uncompiled and self.recipe.while_uncompiled:
            contexts.append(f"{self.use(self.recipe.while_uncompiled)}()")
        call = _call(self.use(self.probe.function), arguments)
        self._lines += _within(contexts, call)


def _within(contexts: list[str], body: list[str]) -> list[str]:
    if not contexts:
        return body
    if len(contexts) == 1:
        return [f"with {contexts[0]}:", *indented(body)]
    return ["with (", *indented([f"{each}," for each in contexts]), "):", *indented(body)]


def _call(function: str, arguments: list[str]) -> list[str]:
    line = f"{function}({', '.join(arguments)})"
    if len(line) + 8 <= _WIDTH:
        return [line]
    return [f"{function}(", *indented([f"{each}," for each in arguments]), ")"]


def _literal(value: Any) -> str:
    """Text stays text: whatever is written here reads back as the same plain value."""
    text = repr(value)
    ast.literal_eval(text)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
