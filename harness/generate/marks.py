"""What goes inside `annotate(...)`."""

from typing import Any

from harness.core.settings import COMPILE_KEY
from harness.generate.choices import Choices
from harness.generate.swarm import Swarm
from harness.program.render import literal

# None of these changes what a right result is, or the C++ compiler's flags.
_CONFIGS = (
    {"max_fusion_size": 2},
    {"emulate_precision_casts": True},
    {"epilogue_fusion": False, "unroll_reductions_threshold": 2},
    {"max_fusion_size": 3},
    {"triton.cudagraphs": False, "split_reductions": False},
)
_OTHER_KEYS = {"pp_stage": (0, 1), "module_fqn": ("experts.0", "router"), "debug_name": ("a", "b")}


class MarkMaker:
    def __init__(self, draw: Choices, swarm: Swarm) -> None:
        self.draw, self.swarm = draw, swarm
        self.next_id = draw.pick([0, 1, 9, -1]) if "ids" in swarm else 0
        self.first_config = draw.integer(0, len(_CONFIGS) - 1) if "configs" in swarm else 0

    def mark(self, must_compile: bool = False) -> tuple[str, frozenset[str]]:
        """The annotation's source and its features."""
        draw, swarm = self.draw, self.swarm
        annotation: dict[str, Any] = {}
        features = set()
        if "other_keys" in swarm and draw.chance(0.6):
            key = draw.pick(list(_OTHER_KEYS))
            annotation[key] = draw.pick(_OTHER_KEYS[key])
            features.add("other_keys")
        if must_compile or not annotation or draw.chance(0.5):
            annotation[COMPILE_KEY] = self._value(features)
            features.add("mark")
        return ("MARK" if literal(annotation) == literal({COMPILE_KEY: 0}) else literal(annotation)), frozenset(
            features
        )

    def _value(self, features: set[str]) -> Any:
        draw, swarm = self.draw, self.swarm
        value: dict[str, Any] = {}
        if "crossed_ids" in swarm:
            value["inductor_region"] = draw.pick([0, 1, 0, 1, "attention"])
            features.update(["ids", "crossed_ids"])
        elif "ids" in swarm and not draw.chance(0.15):
            value["inductor_region"] = self.next_id
            self.next_id += draw.chance(0.7)
            features.add("ids")
        if "mixed_configs" in swarm and draw.chance(0.7):
            value["inductor_configs"] = draw.pick(_CONFIGS)
            features.update(["configs", "mixed_configs"])
        elif "configs" in swarm:
            # Tied to the id, so that no two marks of one region disagree. Some ids have none.
            region = value.get("inductor_region", 0)
            choice = self.first_config + (region if isinstance(region, int) else 2)
            if config := (*_CONFIGS, None, None)[choice % (len(_CONFIGS) + 2)]:
                value["inductor_configs"] = config
                features.add("configs")
        if not value and "odd_values" in swarm and draw.chance(0.8):
            features.add("odd_values")
            return draw.pick([1, draw.integer(-9, 9) * 7 ** draw.integer(0, 12), False, True, None, {}, "flex"])
        return value or 0
