"""Uses the Lock of redis-py, on the loopback port that is the only argument."""

import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import redis
from redis.exceptions import LockNotOwnedError

client = redis.Redis(host="127.0.0.1", port=int(sys.argv.pop()), socket_timeout=60)


class Lock(unittest.TestCase):
    def test_no_update_is_lost(self):
        def add_one(_):
            with client.lock("counting", sleep=0.001, blocking_timeout=60):
                client.set("count", int(client.get("count") or 0) + 1)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(add_one, range(400)))
        self.assertEqual(client.get("count"), b"400")

    def test_only_the_owner_extends_and_releases(self):
        lock = client.lock("owned", timeout=1000)
        self.assertTrue(lock.acquire())
        self.assertFalse(client.lock("owned").acquire(blocking=False))
        client.script_flush()
        lock.extend(1000)
        self.assertGreater(client.ttl("owned"), 1000)
        lock.reacquire()
        self.assertLessEqual(client.ttl("owned"), 1000)
        client.set("owned", "another's token")
        self.assertRaises(LockNotOwnedError, lock.release)


unittest.main()
