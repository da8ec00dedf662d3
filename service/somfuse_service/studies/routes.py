"""Reading the studies that jobs have stored."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from somfuse.study import StudyRow
from somfuse_service.http import access
from somfuse_service.http.dependencies import AppDatabase
from somfuse_service.http.paging import Page, Paging
from somfuse_service.studies import repository
from somfuse_service.studies.models import StudyRecord

router = APIRouter(prefix="/studies", tags=["studies"])


class StudyInfo(BaseModel):
    id: str
    name: str
    created_at: datetime
    dataset_id: str
    spec: dict[str, Any] = Field(description="The options that the job was given")
    notes: list[str]


class Study(StudyInfo):
    table: list[StudyRow]


@router.get("", response_model=Page[StudyInfo])
@access.read
def list_studies(window: Paging) -> object:
    """Newest first, without their tables."""
    return window.of(StudyRecord)


@router.get("/{study_id}")
@access.read
def get_study(study_id: str, database: AppDatabase) -> Study:
    with database.reading() as session:
        return Study(**vars(repository.get(session, study_id)), table=repository.load_table(session, study_id))


@router.delete("/{study_id}", status_code=204)
@access.admin
def delete_study(study_id: str, database: AppDatabase) -> None:
    with database.writing() as session:
        session.delete(repository.get(session, study_id))
