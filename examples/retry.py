#!/usr/bin/env python3
"""Decides, as a workflow tool would, whether a job is worth running again: retry.py JOB"""

import ctypes
import json
import os
import sys
from typing import Any

swhy = ctypes.CDLL("libswhy.so.1")
swhy.swhy_new.argtypes = [ctypes.c_char_p]
swhy.swhy_new.restype = ctypes.c_void_p
swhy.swhy_explain.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
swhy.swhy_explain.restype = ctypes.c_void_p
swhy.swhy_answer_json.argtypes = [ctypes.c_void_p]
swhy.swhy_answer_json.restype = ctypes.c_char_p
for free in swhy.swhy_answer_free, swhy.swhy_free:
    free.argtypes = [ctypes.c_void_p]
    free.restype = None

DECISIONS = {
    "none": "nothing to do",
    "oom.limit": "retry with more memory",
    "timeout.busy": "retry with more time",
    "oom.node": "retry",
    "cancel.preempted": "retry",
    "cancel.node-failure": "retry",
}


def explain(job: str) -> Any:
    context = swhy.swhy_new(None)
    answer = swhy.swhy_explain(context, os.fsencode(job))
    try:
        return json.loads(swhy.swhy_answer_json(answer))
    finally:
        swhy.swhy_answer_free(answer)
        swhy.swhy_free(context)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    result = explain(sys.argv[1])
    if "error" in result:
        sys.exit(result["error"])
    kind = result["cause"]["kind"]
    print(f"{kind}: {DECISIONS.get(kind, 'do not retry')}")
