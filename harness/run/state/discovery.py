"""Finding a case's state by watching one eager forward, which is then undone.

The snapshot holds all that the case can reach. The ops show which of those tensors it uses, and the frames of the
user's code lead to globals that nothing else does.
"""

import contextlib
import gc
import itertools
import pickle
import re
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from harness.core.errors import UsageError
from harness.repro.holding import held_by, reach
from harness.repro.state import OutsideTensors
from harness.repro.trees import named_tensors, tensors_in
from harness.run.compat.autograd import (
    around_each_backward,
    autograd_number,
    last_autograd_number,
    nodes_behind,
    saves_tensors,
)
from harness.run.compat.settings import restoring_switches
from harness.run.compat.tensors import is_transformed, without_watchers
from harness.run.frames import is_installed, is_users
from harness.run.state.records import Original
from harness.run.state.snapshot import Snapshot
from harness.run.state.state import State

# The part of a path that leads through decorators, which says nothing about the module at its end.
_THROUGH_WRAPPERS = re.compile(r"^((__wrapped__|self|\w*args\[\d+\])(\.|$))+")


def discover(
    fn: Any,
    inputs: Any,
    other_inputs: Any,
    namespace: Mapping[str, Any],
    snapshot: Snapshot,
    meet: Callable[[object], None],
) -> State:
    """What `inputs` shares with `other_inputs` is not made afresh, so it is state too.

    So are the tensors in `namespace`, a case file's globals. `meet` is shown the state and the outputs.
    """
    own_globals = {name: value for name, value in namespace.items() if isinstance(value, torch.Tensor)}
    snapshot.add({"": getattr(fn, "__self__", fn)})
    snapshot.add({**_shared(inputs, other_inputs), **own_globals, "fn": fn})
    lasting = {name: each for name, each in named_tensors(inputs, "input").items() if id(each) in snapshot.found}
    watcher = _Watcher(snapshot, meet)
    for tensor in (*lasting.values(), *own_globals.values()):
        watcher.remember(tensor)
    numpys_state = _numpys_random_state()
    try:
        with restoring_switches(), watcher.watching(tensors_in(inputs)):
            outputs = fn(*inputs[0], **inputs[1])
        draws_with_numpy = _numpys_random_state() != numpys_state  # before it is put back
        results = list(named_tensors(outputs, is_a_result=True).values())
        meet(results)
    finally:
        watcher.undo()
    watcher.refuse_a_pending_backward(results)
    own_backward = watcher.has_used_up(results)
    del outputs, results
    fresh = {id(each) for each in tensors_in(inputs)} - {id(each) for each in lasting.values()}
    state = watcher.state(fn, fresh)
    state.own_backward, state.has_optimizer = own_backward, watcher.has_optimizer
    state.draws_with_numpy = draws_with_numpy
    if not is_own(fn, state):
        names = {id(tensor): name for name, tensor in state.tensors().items()}
        as_in_a_repro = dict.fromkeys([*watcher.used, *own_globals.values()])
        state.order = [names[id(each)] for each in as_in_a_repro if id(each) in names]
    return state


def _numpys_random_state() -> bytes:
    numpy = sys.modules.get("numpy")
    return pickle.dumps(numpy and numpy.random.get_state())


def _shared(inputs: Any, other_inputs: Any) -> dict[str, Any]:
    def children(path: str, value: Any) -> dict[str, Any]:
        return {} if id(value) in again else {path + step: each for step, each in held_by(value).items()}

    again: set[int] = set()
    again = {id(each) for _, each in reach({"": other_inputs}, children, set())}
    roots = {f"input[{key!r}]": each for key, each in (*enumerate(inputs[0]), *inputs[1].items())}
    return {path: each for path, each in reach(roots, children, set()) if id(each) in again}


class _Watcher:
    def __init__(self, snapshot: Snapshot, on_state: Callable[[object], None]) -> None:
        self.snapshot, self._on_state = snapshot, on_state
        # Weak, so that what the call made for itself drops out when it ends.
        self._initial = WeakIdKeyDictionary()
        self.used = WeakIdKeyDictionary()
        self._called = WeakIdKeyDictionary()
        self.has_optimizer = False
        self._looked_at: set[types.CodeType] = set()
        self._last_number_before = last_autograd_number()
        self._used_up: set[Any] = set()  # the autograd nodes that the case's own backward has run

    @contextlib.contextmanager
    def watching(self, inputs: list[torch.Tensor]) -> Iterator[None]:
        before = sys.gettrace()
        with (
            torch.nn.modules.module.register_module_forward_pre_hook(self._on_module),
            register_optimizer_step_pre_hook(lambda *_: setattr(self, "has_optimizer", True)),
            around_each_backward(self._on_backward),
        ):
            sys.settrace(self._on_call)
            try:
                with OutsideTensors(inputs, self._on_use):
                    yield
            finally:
                sys.settrace(before)

    def _on_use(self, tensor: torch.Tensor) -> None:
        self.used[tensor] = True
        self.remember(tensor)

    def remember(self, tensor: torch.Tensor) -> None:
        if tensor in self._initial or is_transformed(tensor):
            return
        self._on_state(tensor)
        known = self.snapshot.tensors.get(id(tensor))
        self._initial[tensor] = known.original if known and known.original.values is not None else Original(tensor)
        if tensor.is_leaf and tensor.requires_grad:
            tensor.grad = None  # or the case's own backward would add to the caller's

    @contextlib.contextmanager
    def _on_backward(self, outputs: list[torch.Tensor], retain_graph: bool) -> Iterator[None]:
        self.refuse_a_pending_backward(outputs)
        self._used_up.update(() if retain_graph else nodes_behind(outputs))
        yield

    def has_used_up(self, outputs: list[torch.Tensor]) -> bool:
        """Whether the case's own backward has left no output that another could start from."""
        nodes, used_up = nodes_behind(outputs), self._used_up
        self._used_up = set()
        shared = [node for node in nodes & used_up if not hasattr(node, "variable")]
        return bool(shared or (used_up and not nodes))

    def _on_module(self, module: torch.nn.Module, _: Any) -> None:
        self._called[module] = True
        self._on_state([each for each in module.parameters(recurse=False) if torch.nn.parameter.is_lazy(each)])

    def _on_call(self, frame: types.FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if code in self._looked_at or not is_users(code.co_filename):
            return
        self._looked_at.add(code)
        with without_watchers():
            self.snapshot.add_globals_of(code, frame.f_globals)
            if code.co_freevars and not is_installed(code.co_filename):
                self._add_the_function_of(code)
            # Inside a custom op or the body of a higher-order op, the ops that use these are not seen.
            variables: list[Any] = [*map(frame.f_globals.get, code.co_names), *frame.f_locals.values()]
            for tensor in (each for each in variables if id(each) in self.snapshot.tensors):
                self.remember(tensor)

    def _add_the_function_of(self, code: types.CodeType) -> None:
        """One that only torch holds, such as a custom op's. A function that this call has made has no past."""
        functions = (each for _, each in self.snapshot.found.values() if isinstance(each, types.FunctionType))
        if any(code in each.co_consts for each in self._looked_at) or any(each.__code__ is code for each in functions):
            return
        for function in gc.get_referrers(code):
            if isinstance(function, types.FunctionType):
                self.snapshot.add({code.co_name: function})

    def _name_of(self, value: Any, otherwise: str) -> str:
        return self.snapshot.found.get(id(value), (otherwise,))[0]

    def refuse_a_pending_backward(self, outputs: list[torch.Tensor]) -> None:
        for tensor in list(self.used):
            is_the_callers = tensor.grad_fn and autograd_number(tensor.grad_fn) <= self._last_number_before
            if is_the_callers and any(map(saves_tensors, nodes_behind([tensor]) & nodes_behind(outputs))):
                raise UsageError(
                    f"The case reads {self._name_of(tensor, 'a tensor')}, which is part of a graph that awaits its "
                    "backward. The harness's backward would use that graph up. Pass it as an input, or detach it."
                )

    def undo(self) -> None:
        for tensor, original in self._initial.items():
            if id(tensor) in self.snapshot.tensors:
                self.snapshot.add_tensor("", tensor, original)
            elif not original.describes(tensor):
                with contextlib.suppress(RuntimeError):  # one that outlives the call is tried again, and then named
                    original.put_back(tensor)
        self.snapshot.restore()

    def state(self, fn: Any, fresh: set[int]) -> State:
        if any(id(each) not in self.snapshot.found for each in (*self._initial, *self._called)):
            gc.collect()  # one that has no name may be the call's own, kept by a cycle
        for tensor, original in self._initial.items():
            self.snapshot.add_tensor("a tensor", tensor, original)
        state = State(self.snapshot, self._outermost_modules(fn, fresh))
        owned = {id(each) for each in state.tensors().values()}
        for tensor in self._initial:
            if id(tensor) not in owned:
                state.loose[_unused(self._name_of(tensor, "a tensor"), state.tensors())] = tensor
        for tensor in state.tensors().values():
            self.snapshot.keep_values_of(tensor)
        return state

    def _outermost_modules(self, fn: Any, fresh: set[int]) -> dict[str, torch.nn.Module]:
        def takes_part(module: torch.nn.Module) -> bool:
            tensors = [*module.parameters(), *module.buffers()]
            if any(id(each) in fresh for each in tensors):
                return False
            called = any(each in self._called for each in module.modules())
            return module is fn or called or any(each in self._initial for each in tensors)

        found = [each for _, each in self.snapshot.found.values() if isinstance(each, torch.nn.Module)]
        modules = [module for module in dict.fromkeys([*found, *self._called]) if takes_part(module)]
        inner = {id(child) for module in modules for child in module.modules() if child is not module}
        named: dict[str, torch.nn.Module] = {}
        for module in modules:
            if id(module) not in inner:
                name = _unused(_THROUGH_WRAPPERS.sub("", self._name_of(module, type(module).__name__)), named)
                named[name] = module
                self.snapshot.add({name: module})
        return named


def is_own(fn: Any, state: State) -> bool:
    """Whether `fn` is a module whose parameters and buffers are all the state that there is."""
    if list(state.modules.values()) != [fn]:
        return False
    return len(state.tensors()) == len([*fn.parameters(), *fn.buffers()])


def _unused(name: str, names: Any) -> str:
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(each for each in candidates if each not in names)
