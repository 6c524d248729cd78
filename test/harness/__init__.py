"""Throwaway PostgreSQL clusters that run the extension as built, without installing it."""

from .cluster import Cluster
from .installation import REPOSITORY, shared_folder
from .relay import Relay
from .session import Session
from .waiting import wait_until

__all__ = ["Cluster", "REPOSITORY", "Relay", "Session", "shared_folder", "wait_until"]
