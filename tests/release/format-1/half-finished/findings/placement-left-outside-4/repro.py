import torch
from torch.fx.traceback import annotate


def fn(x0):
    with annotate({"compile_with_inductor": False}):
        v3 = torch.sin(x0)
    return v3


def make_inputs():
    return (torch.randn(4, 4),)


SETTINGS = {'entry': 'make_fx'}


def reproduce():
    # placement: `sin` from case.py:7 is marked, but is in no region.
    import copy, importlib, sys
    from torch.utils._pytree import tree_leaves
    sys.path.append("")
    from tools.faults import takes_false_for_no_mark as the_pass
    seen = []

    class Region((inductor := importlib.import_module("torch._inductor.standalone_compile")).AOTCompiledArtifact):
        def __init__(self, gm, *args, **kwargs):  # stands in for Inductor, and runs the region uncompiled
            self.gm = torch.fx.GraphModule(gm, copy.deepcopy(gm.graph))
            [n.meta["op"]["regions"].add(id(self)) for n in self.gm.graph.nodes if n.op == "call_function" and "op" in n.meta]
        def __call__(self, *args):
            return self.gm(*args)
    inductor.standalone_compile = Region

    def compiler(gm, example_inputs):
        for node in (n for m in gm.modules() if hasattr(m, "graph") for n in m.graph.nodes if n.op == "call_function"):
            name, custom = getattr(node.target, "__name__", "").split(".")[0], node.meta.get("custom") or {}
            if name == 'sin':
                seen.append(node.meta.setdefault("op", {"name": node.name, "marked": "compile_with_inductor" in custom, "regions": set()}))
        result = the_pass(gm, example_inputs)
        for node in result.graph.nodes if hasattr(result, "graph") else ():
            if getattr(node.target, "__name__", "").split(".")[0] == 'sin' and node.meta.get("op", {}).get("marked"):
                node.meta["op"]["regions"].add("outside")
        return result

    def step(f, *inputs):
        outputs = tree_leaves(f(*inputs))
        return outputs
    def run(f, seed):
        torch.manual_seed(seed)
        inputs = made if isinstance(made := make_inputs(), (tuple, list)) else (made,)
        return step(fn, *inputs) if f is fn else f(*inputs)

    def build(compiler):
        torch.manual_seed(0)
        inputs = made if isinstance(made := make_inputs(), (tuple, list)) else (made,)
        with torch.fx.traceback.preserve_node_meta(), torch.compiler._non_strict_tracing_context(), torch.compiler._patch_engine_backward():
            gm = torch.fx.experimental.proxy_tensor.make_fx(lambda *xs: step(fn, *xs), tracing_mode="fake", _allow_non_fake_inputs=True)(*inputs)
        examples = [n.meta.get("val") for n in gm.graph.find_nodes(op="placeholder")]
        with torch._guards.tracing(torch._guards.TracingContext(torch._guards.detect_fake_mode(examples))):
            f = compiler(gm, examples)
        return torch.no_grad()(lambda *xs: list(f(list(xs)) if getattr(f, "_boxed_call", False) else f(*xs)))

    run(build(compiler), 0)
    expected = [(op["name"], "regions:", int(op["marked"])) for op in seen]
    got = [(op["name"], "regions:", 0 if "outside" in op["regions"] else len(op["regions"])) for op in seen]
    print("expected:", expected, "\nseen:", got)
    return expected == got


if __name__ == "__main__":
    raise SystemExit(0 if reproduce() else 1)
