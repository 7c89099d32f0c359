"""What each process that `launch` starts runs."""

import json
import os
import sys

from calotype.engine.runtime.console import exit_code_of
from calotype.engine.runtime.signals import exit_with_parent
from calotype.engine.training.request import Request

_PEER_LOST = 75  # Tells the launcher that this rank did not fail for a reason of its own.


def _train() -> None:
    # Imported only now that this process would end with its parent: torch takes seconds to load.
    from calotype.engine.runtime.distributed import PeerLost
    from calotype.engine.training.api import run_request
    from calotype.engine.training.handover import receive

    request = Request(**json.loads(os.environ["CALOTYPE_REQUEST"]))
    try:
        run_request(request, *receive(request.recipe))
    except PeerLost as error:
        error.exit_code = _PEER_LOST
        raise


if __name__ == "__main__":
    exit_with_parent()
    del sys.argv[0]  # What is left is the launcher's own command, which provenance.json records.
    sys.exit(exit_code_of(_train))
