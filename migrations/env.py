"""Run by `somfuse_service.db.migrations`, inside the transaction that it opened."""

from alembic import context

from somfuse_service.db.engine import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
