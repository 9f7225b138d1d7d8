"""Takes the programs and calls of a response from policy's findings to verdicts.

batch, pending, hosted   what the response holds, with what policy found
carried                  the calls inside a program that the client will run
doubt                    the findings that rest on unknown history
origins                  where each call's values were seen
settlement, verdict_log  the verdicts, on the accounts and in the log
response, repeats        what is particular to a whole response, which counts once
"""
