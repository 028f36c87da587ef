//! Sorted sets.

use crate::protocol::command::{Command, commands};

pub(super) const COMMANDS: &[Command] = commands! { "sorted-set";
    /// Adds members, or changes their scores.
    "zadd" -4 "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]"
        [GROWS FAST BY_MEMBER SCORED] [UPDATE];
    /// Adds to a member's score.
    "zincrby" 4 "key increment member" [GROWS FAST BY_MEMBER SCORED] [READ_UPDATE];
    /// Removes members.
    "zrem" -3 "key member [member ...]" [WRITE FAST BY_MEMBER] [DELETE];
    /// Counts the members.
    "zcard" 2 "key" [READONLY FAST] [INSPECT];
    /// Gives a member's score.
    "zscore" 3 "key member" [READONLY FAST BY_MEMBER] [READ];
    /// Gives the scores of several members.
    "zmscore" -3 "key member [member ...]" [READONLY FAST BY_MEMBER] [READ];
    /// Gives a member's rank, from the lowest score.
    "zrank" -3 "key member [WITHSCORE]" [READONLY FAST BY_MEMBER] [READ];
    /// Gives a member's rank, from the highest score.
    "zrevrank" -3 "key member [WITHSCORE]" [READONLY FAST BY_MEMBER] [READ];
    /// Gives members at random.
    "zrandmember" -2 "key [count [WITHSCORES]]" [READONLY] [READ];
    /// Goes through the members, a few at a time.
    "zscan" -3 "key cursor [MATCH pattern] [COUNT count]" [READONLY] [READ];

    /// Gives the members in a range of ranks, scores or names.
    "zrange" -4 "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset count] [WITHSCORES]" [READONLY] [READ];
    /// Gives the members in a range of ranks, from the highest score.
    "zrevrange" -4 "key start stop [WITHSCORES]" [READONLY] [READ];
    /// Gives the members in a range of scores.
    "zrangebyscore" -4 "key min max [WITHSCORES] [LIMIT offset count]" [READONLY] [READ];
    /// Gives the members in a range of scores, highest first.
    "zrevrangebyscore" -4 "key max min [WITHSCORES] [LIMIT offset count]" [READONLY] [READ];
    /// Gives the members in a range of names.
    "zrangebylex" -4 "key min max [LIMIT offset count]" [READONLY] [READ];
    /// Gives the members in a range of names, last first.
    "zrevrangebylex" -4 "key max min [LIMIT offset count]" [READONLY] [READ];
    /// Stores the members in a range.
    "zrangestore" -5 "destination source min max [BYSCORE|BYLEX] [REV] [LIMIT offset count]"
        [GROWS] [OVERWRITE, READ.at(2)];
    /// Counts the members in a range of scores.
    "zcount" 4 "key min max" [READONLY FAST] [READ];
    /// Counts the members in a range of names.
    "zlexcount" 4 "key min max" [READONLY FAST] [READ];
    /// Removes the members in a range of ranks.
    "zremrangebyrank" 4 "key start stop" [WRITE] [DELETE];
    /// Removes the members in a range of scores.
    "zremrangebyscore" 4 "key min max" [WRITE] [DELETE];
    /// Removes the members in a range of names.
    "zremrangebylex" 4 "key min max" [WRITE] [DELETE];

    /// Takes the members with the lowest scores.
    "zpopmin" -2 "key [count]" [WRITE FAST] [TAKE];
    /// Takes the members with the highest scores.
    "zpopmax" -2 "key [count]" [WRITE FAST] [TAKE];
    /// Takes members from the first of several sorted sets that has any.
    "zmpop" -4 "numkeys key [key ...] MIN|MAX [COUNT count]" [WRITE] [TAKE.counted()];
    /// Takes the lowest member of the first sorted set that has one, or waits for one.
    "bzpopmin" -3 "key [key ...] timeout" [WRITE BLOCKING FAST] [TAKE.all_but_last()];
    /// Takes the highest member of the first sorted set that has one, or waits for one.
    "bzpopmax" -3 "key [key ...] timeout" [WRITE BLOCKING FAST] [TAKE.all_but_last()];
    /// As ZMPOP, or waits until a sorted set has members.
    "bzmpop" -5 "timeout numkeys key [key ...] MIN|MAX [COUNT count]" [WRITE BLOCKING] [TAKE.at(2).counted()];

    /// Gives the members that are in any of the sorted sets.
    "zunion" -3 "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]"
        [READONLY] [READ.counted()];
    /// Gives the members that are in all the sorted sets.
    "zinter" -3 "numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT] [WITHSCORES]"
        [READONLY] [READ.counted()];
    /// Gives the members of the first sorted set that are in no other.
    "zdiff" -3 "numkeys key [key ...] [WITHSCORES]" [READONLY] [READ.counted()];
    /// Stores the members that are in any of the sorted sets.
    "zunionstore" -4 "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]"
        [GROWS] [OVERWRITE, READ.at(2).counted()];
    /// Stores the members that are in all the sorted sets.
    "zinterstore" -4 "destination numkeys key [key ...] [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX|COUNT]"
        [GROWS] [OVERWRITE, READ.at(2).counted()];
    /// Stores the members of the first sorted set that are in no other.
    "zdiffstore" -4 "destination numkeys key [key ...]" [GROWS] [OVERWRITE, READ.at(2).counted()];
    /// Counts the members that are in all the sorted sets.
    "zintercard" -3 "numkeys key [key ...] [LIMIT limit]" [READONLY] [READ.counted()];
};
