"""Starting several processes on this machine through torch elastic. Each runs `worker`."""

import logging
import os
import secrets
import signal
import sys

from calotype.engine.runtime.host import environment, log_levels
from calotype.engine.runtime.signals import preserved_handlers
from calotype.engine.training.request import Request
from calotype.errors import CalotypeError

log = logging.getLogger(__name__)

CAN_LAUNCH = os.name != "nt"
"""Elastic's rendezvous needs libuv, which PyTorch's builds for Windows lack."""

_RESTARTS = 3
_WORKER = "calotype.engine.training.worker"
_SECONDS_TO_SAVE = 600


def launch(request: Request, count: int) -> int:
    """Return the number of the signal that stopped the job, or 0. A job that loses a rank is resumed."""
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    for restart in range(_RESTARTS + 1):
        try:
            _run_ranks(request, count, restart)
        except SignalException as stop:
            return int(stop.sigval)
        except ChildFailedError as failure:
            codes = {each.exitcode for each in failure.failures.values()}
        else:
            return 0
        # Elastic's own restarts would also repeat a job that failed for a reason, such as a misspelt key.
        killed = [-code for code in codes if code < 0 and code != -signal.SIGTERM]
        if not killed or codes & {1, 2} or restart == _RESTARTS:
            break
        log.warning("A process died of signal %d. Restarting from the last checkpoint.", killed[0])
    if max(codes) > 128 and killed:
        raise CalotypeError("A process was killed while the job stopped. The same command resumes it.")
    if max(codes) > 128:
        return max(codes) - 128
    error = CalotypeError("Training failed in one of its processes; the reason is above.")
    error.exit_code = 2 if 2 in codes else 1
    raise error


def _run_ranks(request: Request, count: int, restart: int) -> None:
    import torch
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    defaults = {
        "OMP_NUM_THREADS": str(max(torch.get_num_threads() // count, 1)),
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": str(_SECONDS_TO_SAVE),
        "TORCHELASTIC_SIGNALS_TO_HANDLE": None,  # Elastic sets this one itself.
    }
    variables = {name: os.environ.get(name, value) for name, value in defaults.items()}
    variables |= {"CALOTYPE_RESTART_COUNT": str(restart), "CALOTYPE_REQUEST": request.to_json()}
    elastic_loggers = [name for name in logging.root.manager.loggerDict if name.startswith("torch.distributed.elastic")]
    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=count,
        run_id=secrets.token_hex(8),
        rdzv_backend="c10d",
        rdzv_endpoint="127.0.0.1:0",
        local_addr="127.0.0.1",
        max_restarts=0,
    )
    with environment(variables), log_levels(dict.fromkeys(elastic_loggers, logging.CRITICAL)), preserved_handlers():
        elastic_launch(config, sys.executable)("-m", _WORKER, *sys.argv)
