"""query: what the GPU is. It creates no context, so it works on a busy card too."""

from gpuaccept.stages.session import Session


def run(session: Session) -> None:
    with session.phase("idle"):
        session.evidence.device = session.machine.describe(session.subject[0])
