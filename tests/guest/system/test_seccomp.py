import subprocess
import sys

import pytest

# A filter can't be taken off again, so this runs in a process of its own.
STUCK_FOLDER = """
import os, sys, threading
from cleanstage.guest.system import libc, seccomp

begun, may_end = threading.Event(), threading.Event()

def handler(uid, source, target):
    begun.set()
    may_end.wait()

def rename_folder():
    os.rename("folder", "moved")
    if not begun.is_set():
        os._exit(77)

os.mkdir("folder")
open("file", "w").close()
libc.call("prctl", 38, 1, 0, 0, 0)  # no new privileges, which a filter needs
seccomp.on_folder_rename(handler)
thread = threading.Thread(target=rename_folder)
thread.start()
begun.wait()
os.rename("file", "renamed")
print(*sorted(os.listdir()))
may_end.set()
thread.join()
print(*sorted(os.listdir()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="seccomp is Linux's")
def test_a_file_is_renamed_while_a_folders_rename_is_stuck(tmp_path):
    command = [sys.executable, "-c", STUCK_FOLDER]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode == 77:
        pytest.skip("this kernel does not show a process's renames to it")
    assert done.stdout.splitlines() == ["folder renamed", "moved renamed"], done.stderr
