"""Stored datasets name this class in their task files."""

from mph_tasks.harness.task import ChoiceTask

ReplyTask = ChoiceTask
