"""Loads two copies of the plugin, as a program with two extensions does."""

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor

# A worker that ran this script would print it again.
print("started", flush=True)
plugins = [ctypes.CDLL(path) for path in sys.argv[1:]]
for plugin in plugins:
    plugin.compile.restype = plugin.time_out.restype = ctypes.c_char_p
os.chdir("/")


def check(plugin, value, in_process=False):
    answer = plugin.compile(value, 4, ctypes.c_bool(in_process))
    assert answer == str(4 * value).encode(), answer


with ThreadPoolExecutor() as threads:
    list(threads.map(check, plugins, [1, 2]))
assert b"longer than its limit" in plugins[0].time_out()

if (child := os.fork()) == 0:
    check(plugins[0], 3)
    check(plugins[1], 4)
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0

# Both copies now redirect the imports of one NVRTC.
for plugin in plugins * 2:
    check(plugin, 5, in_process=True)
check(plugins[0], 6)
print("done")
