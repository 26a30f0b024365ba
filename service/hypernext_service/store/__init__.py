"""What Redis holds. Users are hashed to partitions, whose keys share a hash tag, so that one script can write a
history and its log entry together.

    PREFIX:meta                     the format, the number of partitions, and when the store was created
    PREFIX:imports                  digests of the inputs that were imported in full
    PREFIX:{TAG}:h:USER             a packed history or, for a merged visitor, FD and the account's id
    PREFIX:{TAG}:visitors:USER      the visitors that were merged into an account
    PREFIX:{TAG}:moving             histories that a merge has taken from a visitor and not yet given to the account
    PREFIX:{TAG}:erased             tombstones: the hash of an erased user's id, and when
    PREFIX:{TAG}:log, :head         the partition's log, and the id of its last entry
    PREFIX:{TAG}:items, :edits      first partition only: imported descriptions, and the fields set through the API
    PREFIX:{TAG}:rounds, :lease     first partition only: when maintenance last ran, and who runs it now
"""
