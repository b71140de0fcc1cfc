"""Gives the checks of an early verdict.json the fields that only their ids held."""

from typing import Any

from gpuaccept.model.metrics import DATA_TESTS, JUDGED_METRICS

_AGAINST = {
    **{word: word for word in ("siblings", "previous", "fleet")},
    **dict.fromkeys(("fade", "dips", "spread", "nvlink"), "itself"),
}
_OF_RUNS = [f"fleet.{word}" for word in ("run", "host", "level", "retest", "replaced", "departed")]
_TOPICS = ("order", "health", "history", "previous")


def with_fields(check: Any) -> Any:
    if not isinstance(check, dict) or "kind" in check or not isinstance(check.get("id"), str):
        return check
    words = check["id"].split(".")
    name, rest = ".".join(words[:2]), ".".join(words[2:])
    fields: dict[str, object] = {
        "topic": next((word for word in words if word in _TOPICS), check.get("stage") or "host")
    }
    if words[0] in ("stage", "record") or name in _OF_RUNS:
        fields["kind"] = words[0]
    elif name in JUDGED_METRICS:
        fields |= {"kind": "figure", "metric": name, "against": _AGAINST.get(rest)}
    elif name in DATA_TESTS:
        fields |= {"kind": "fleet" if rest else "data", "metric": name}
    elif name == "census.slowest":
        fields["metric"] = "census.cycles"
    gpus = check.get("gpus")
    fields["is_pair"] = (
        (words[0] == "p2p" or name == "burn.ring") and isinstance(gpus, list) and len(gpus) == 2
    )
    return fields | check
