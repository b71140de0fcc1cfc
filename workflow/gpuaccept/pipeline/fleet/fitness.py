"""What a host's own stages mean for its part in a meeting, so that others are not blamed for it."""

from gpuaccept.model.run import Run
from gpuaccept.stages.invitation import Invitation

_JUDGED_ELSEWHERE = ("order", "previous")


def in_view_of(run: Run, invited: Invitation) -> Invitation:
    from gpuaccept.judge import judge

    failed = [
        check
        for check in judge(run).checks
        if "fail" in (check.status, check.waived_status) and check.topic not in _JUDGED_ELSEWHERE
        if check.gpus
    ]
    tests = {test for spec in run.settings.catalogue.stages.values() for test in spec.data_tests}
    wrong = (check.suspects or check.gpus for check in failed if check.id in tests)
    spoilers = {gpus[0] for gpus in wrong if len(gpus) == 1}
    return invited._replace(is_sound=not failed, spoilers=spoilers)
