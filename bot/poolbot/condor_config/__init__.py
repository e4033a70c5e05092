"""Reads HTCondor configuration text without running a command, opening a file or seeing the environment.

HTCondor's own reader does all three, and exits or hangs on bad input, so the text is never handed to it.
"""

from poolbot.condor_config.edits import Place
from poolbot.condor_config.model import LARGEST_FILE, Assignment, Note, Value
from poolbot.condor_config.reader import Config, read_config

__all__ = ["LARGEST_FILE", "Assignment", "Config", "Note", "Place", "Value", "read_config"]
