"""Maps go from format 2 to format 3, each job becomes a DBOS workflow, and new features get their columns."""

import sqlalchemy as sa
from alembic import op

from somfuse.io.records import join_arrays, split_arrays
from somfuse.io.upgrade import from_format_2

revision = "0004"
down_revision = "0003"

documents = sa.table("map_documents", sa.column("map_id"), sa.column("format"), sa.column("document", sa.JSON))
arrays = sa.table("map_arrays", sa.column("map_id"), sa.column("name"), sa.column("npy", sa.LargeBinary))


def _new_columns() -> list[tuple[str, sa.Column]]:
    return [
        ("datasets", sa.Column("idempotency_key", sa.String, index=True)),
        ("datasets", sa.Column("fingerprint", sa.String)),
        ("jobs", sa.Column("workflow_id", sa.String)),
        ("map_clusterings", sa.Column("is_default", sa.Boolean, nullable=False, server_default=sa.false())),
        ("map_clusterings", sa.Column("record", sa.LargeBinary)),
        ("map_documents", sa.Column("format", sa.Integer, nullable=False, server_default="2")),
        ("map_measures", sa.Column("robust_msqe", sa.Double)),
        ("map_measures", sa.Column("target_rmse", sa.Double)),
        ("map_names", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0")),
        ("maps", sa.Column("idempotency_key", sa.String, index=True)),
        ("maps", sa.Column("fingerprint", sa.String)),
        ("workers", sa.Column("jobs", sa.JSON)),
    ]


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        op.execute("PRAGMA secure_delete = ON")  # or the dots of format 2's training rows stay in the file's free pages
    for table, column in _new_columns():
        op.add_column(table, column)
    op.create_table(
        "prediction_measures",
        sa.Column("map_id", sa.String, sa.ForeignKey("maps.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("prediction", sa.String, primary_key=True),
        sa.Column("measure", sa.String, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
    )
    _upgrade_jobs(connection)
    for map_id in connection.scalars(sa.select(documents.c.map_id)).all():
        _upgrade_map(connection, map_id)


def _upgrade_jobs(connection: sa.Connection) -> None:
    """An unfinished job starts again, when a worker finds that it has no workflow."""
    op.drop_table("job_parts")
    op.drop_table("job_runs")
    op.create_table(
        "job_parts",
        sa.Column("job_id", sa.String, sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("release", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.drop_column("jobs", "parts")
    op.execute("UPDATE jobs SET status = 'queued' WHERE status = 'running'")
    if connection.dialect.name == "sqlite" and sa.inspect(connection).has_table("workflow_status"):
        op.execute("DELETE FROM workflow_status")


def _upgrade_map(connection: sa.Connection, map_id: str) -> None:
    its_document, its_arrays = documents.c.map_id == map_id, arrays.c.map_id == map_id
    document = connection.execute(sa.select(documents.c.document).where(its_document)).scalar_one()
    stored = connection.execute(sa.select(arrays.c.name, arrays.c.npy).where(its_arrays))
    old = join_arrays(document, {row.name: row.npy for row in stored})
    document, kept = split_arrays(from_format_2(old))
    connection.execute(documents.update().where(its_document).values(format=3, document=document))
    connection.execute(arrays.delete().where(its_arrays))
    connection.execute(arrays.insert(), [{"map_id": map_id, "name": name, "npy": kept[name]} for name in kept])


def downgrade() -> None:
    """Only what was added goes. Format 2 and the earlier queue cannot be made again, so restore a backup for them."""
    op.create_table("job_runs", sa.Column("id", sa.String, primary_key=True))
    op.drop_table("prediction_measures")
    for table, column in _new_columns():
        if column.index:
            op.drop_index(f"ix_{table}_{column.name}", table)
        op.drop_column(table, column.name)
