"""What a timing was measured on."""

import os
import platform
import re
from pathlib import Path


def processor() -> str:
    """On Linux, `platform.processor` is blank."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores"
