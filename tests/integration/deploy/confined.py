"""Runs a command under a seccomp filter like the one that systemd makes of a unit.

python confined.py CALL,CALL,... COMMAND...

Other calls fail with EPERM, as does memory that is both writable and executable.
"""

import ctypes
import errno
import mmap
import os
import sys

ALLOW, REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
MASKED_EQUAL = 7


class Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    )


def load(otherwise, action, rules):
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(otherwise))
    for call, protection in rules:
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        if number >= 0:  # this processor has it
            comparison = ctypes.byref(Comparison(2, MASKED_EQUAL, protection, protection))
            assert seccomp.seccomp_rule_add_array(context, action, number, bool(protection), comparison) == 0
    assert seccomp.seccomp_load(context) == 0


if __name__ == "__main__":
    executable = [(call, mmap.PROT_EXEC) for call in ("mprotect", "pkey_mprotect")]
    load(ALLOW, REFUSE, [("mmap", mmap.PROT_EXEC | mmap.PROT_WRITE), *executable])
    load(REFUSE, ALLOW, [(call, 0) for call in sys.argv[1].split(",")])
    os.execv(sys.argv[2], sys.argv[2:])
