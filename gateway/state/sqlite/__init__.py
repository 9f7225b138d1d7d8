"""A store in one file, for one process.

A commit only writes to the page cache, so transactions run on the event loop, and nearly all run without a pause. One
that takes long gives way every few milliseconds. Others then go ahead, unless they need one of its locks, which have
the names and the order that they have on PostgreSQL.

file        opening the file, and keeping a second gateway out
backend     the commit, which several transactions may share
turn        one transaction's locks, and when it gives way
pausing     a plain function that waits, and lets the event loop run
log         keeping the write-ahead log short
"""
