"""Imported by the process that test processes are forked from, so that none of them does this slow work again."""

import gc
from importlib import import_module

from somfuse import kernels

for module in ("somfuse_service.processes", "psycopg", "sqlalchemy.dialects.postgresql"):
    import_module(module)
kernels.warm()
gc.freeze()
