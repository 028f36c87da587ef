// Runs jobs through BullMQ, on the loopback port that is the only argument.
import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";

import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };

function scenario(name, work, check) {
  test(name, { timeout: 60_000 }, async (t) => {
    const [queue, events] = [new Queue(name, { connection }), new QueueEvents(name, { connection, lastEventId: "0" })];
    const worker = new Worker(name, work, { connection });
    t.after(() => Promise.all([worker, events, queue].map((part) => part.close())));
    await check(queue, (job) => job.waitUntilFinished(events));
  });
}

scenario(
  "delays",
  async (job) => Date.now() - job.timestamp,
  async (queue, result) => {
    const job = await queue.add("later", {}, { delay: 300 });
    assert.ok((await result(job)) >= 300);
  },
);

scenario(
  "retries",
  async (job) => {
    assert.ok(job.attemptsMade >= job.data.failures, "not yet");
    return job.attemptsMade;
  },
  async (queue, result) => {
    const options = { attempts: 3, backoff: { type: "exponential", delay: 20 } };
    assert.equal(await result(await queue.add("flaky", { failures: 2 }, options)), 2);
    await assert.rejects(result(await queue.add("hopeless", { failures: 3 }, options)), /not yet/);
    assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 1, failed: 1 });
  },
);

scenario(
  "flows",
  async (job) => Object.values(await job.getChildrenValues()).reduce((sum, part) => sum + part, job.data.own),
  async (queue, result) => {
    const node = (own, ...children) => ({ name: "sum", queueName: queue.name, data: { own }, children });
    const producer = new FlowProducer({ connection });
    const { job } = await producer.add(node(1, node(20), node(300, node(4000))));
    assert.equal(await result(job).finally(() => producer.close()), 4321);
  },
);
