"""Analysis of values. Nothing here decides or knows a vendor's JSON, and only `yamlfile` opens a file.

jsontext, arguments, schemas, fields   JSON: read strictly, checked, and with named fields taken out
urls, hosts, paths, emails, patches    where a value leads, in normal form
languages, javascript, python, shell   what a program's source shows, and which commands a line runs
outlines, syntax_trees                 what those two languages' readers share
proof                                  every call that a JavaScript source can make, or that this is unproved
sql                                    what a SQL statement does, and to which tables
secrets, cards, visible                what must not be shown, and what must not stay hidden
look_alikes, reading_order             what could pass for other text, and which argument a person reads first
digests, ids                           how a call, and an id, is known again
origins_text                           where a call's values were seen, in words
wording, links, leaves                 when two values are the same, the links in a text, and the values in JSON
prose                                  passes over a message's text, such as for the JSON objects that it quotes
free_text                              whether a result holds prose, which observe mode logs for `policy learn`
yamlfile, mistakes, addresses          an operator's files and settings, with errors that name their line
prices, times, units, recent           what a response cost, a moment and an amount as text, and a bounded cache
offloading, scans                      large work, and searches of long text, that hold up no other request
"""
