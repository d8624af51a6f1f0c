// A FIFO scheduler for whole-GPU jobs that speaks the protocol in JSON.
//
//   emulator run external &
//   cd examples/javascript && npm install && node client.js tcp://127.0.0.1:5555

const { Dealer } = require("zeromq");

function decide(nodes, jobs) {
  const free = nodes.map((node) => (node.up ? node.capacity.gpu : 0));
  for (const job of jobs.values()) {
    for (const [node, , count] of job.placement) free[node] = Math.max(0, free[node] - count);
  }
  const allocate = new Map();
  for (const job of jobs.values()) {
    if (job.placement.length) continue;
    let needed = job.roles.worker.requested;
    if (needed > free.reduce((sum, gpus) => sum + gpus, 0)) break;
    const placement = [];
    for (let node = 0; needed > 0; node++) {
      const count = Math.min(needed, free[node]);
      if (count) placement.push([node, "worker", count]);
      free[node] -= count;
      needed -= count;
    }
    allocate.set(job.id, { placement });
  }
  return allocate;
}

async function main(endpoint) {
  const socket = new Dealer({ linger: 0 });
  socket.connect(endpoint);
  const send = (t, dest, type, payload) =>
    socket.send(JSON.stringify([t, "scheduler", dest, type, payload]));
  const triggers = ["arrival", "completion", "release", "node"];
  await send(0, "hub", "hello", { protocol: 1, name: "javascript-fifo", triggers });

  let nodes = [];
  let jobs = new Map();
  let proposed = new Map();
  for await (const [frame] of socket) {
    const [t, , , type, payload] = JSON.parse(frame);
    if (type === "welcome") {
      nodes = payload.nodes;
      jobs = new Map(payload.jobs.map((job) => [job.id, job]));
    } else if (type === "schedule") {
      // The last decision was not refused, so it was applied.
      for (const [id, entry] of proposed) Object.assign(jobs.get(id), entry);
      for (const id of payload.finished) jobs.delete(id);
      for (const update of payload.updated) Object.assign(jobs.get(update.id), update);
      for (const job of payload.arrived) jobs.set(job.id, job);
      for (const node of payload.nodes) nodes[node.id] = node;
      proposed = decide(nodes, jobs);
      const allocate = Object.fromEntries(proposed);
      await send(t, "progressor", "decision", { round: payload.round, allocate });
    } else if (type === "refused") {
      console.error("refused:", payload.reasons);
      proposed = new Map();
    } else if (type === "error") {
      console.error(payload.message);
      process.exitCode = 1;
      break;
    } else if (type === "end") {
      console.log("mean JCT:", payload.summary.avg_jct);
      break;
    }
  }
  socket.close();
}

main(process.argv[2] ?? "tcp://127.0.0.1:5555");
