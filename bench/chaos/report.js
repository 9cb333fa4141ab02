const HEAP_SLACK_MB = 5;
/** It includes the threads, and what the allocator keeps of those that have gone. */
const MOST_RSS_MB = 800;
const MOST_UNREAD_MB = 64;
const LONGEST_PAUSE_MS = 500;

/** The faults that a call commits itself, by the name of its deed. */
const DEEDS = {
  throw: 'throws',
  loop: 'loops',
  exit: 'exits',
  hog: 'memory hogs',
  stray: 'strays',
  bytes: 'large Buffers',
  text: 'large texts',
  oversize: 'results over the limit',
  print: 'long prints',
  exec: 'programs that succeed',
  execFail: 'programs that fail',
  execHang: 'programs that hang',
  execExit: 'programs that lose their worker',
  stream: 'whole streams',
  streamThrow: 'streams that throw',
  streamExit: 'streams that exit',
  streamLoop: 'streams that spin',
};
const INJECTIONS = [
  'outside kills',
  'freezes, continued',
  'freezes, never continued',
  'descriptor shortages',
  'blocked outputs',
  'closed outputs',
  'hung set-ups',
  'inspections',
  'wide cancels',
  'kills of a program child',
  'rounds of limited calls',
  "deaths of a keyed actor's worker",
  'reloads',
  'resizes',
];

const list = (counts) =>
  Object.entries(counts)
    .map(([what, n]) => `${n} ${what}`)
    .join(', ');

function printCounts(title, counts) {
  console.log(`\n${title}`);
  for (const [what, n] of Object.entries(counts)) console.log(`${String(n).padStart(8)} ${what}`);
}

const beyond = (value, bound) => Math.max(0, Math.ceil(value - bound));

/**
 * How many of the descriptors left open are Node's own leaks: that of a module which a thread was reading when it was
 * terminated and, on Node 20, the event poll of a thread that ran out of descriptors as it started.
 */
function leakedByNode(opened, shortages = 0) {
  const modules = opened.filter((file) => file.endsWith('.js'));
  const polls = opened.filter((file) => file === 'anon_inode:[eventpoll]');
  return modules.length + Math.min(polls.length, shortages);
}

/** Prints the host's findings, and says whether the run has passed. */
export function report({ calls, injections, verdicts, host }) {
  const leaked = leakedByNode(host.opened, injections['descriptor shortages']);
  const after = { ...host.after, descriptors: host.after.descriptors - leaked };
  const { before, heapMb, rssMb, unreadMb, pauseMs } = host;
  const injected = Object.fromEntries([
    ...Object.entries(DEEDS).map(([deed, name]) => [name, calls.deeds[deed] ?? 0]),
    ['cancels', calls.ends.cancelled ?? 0],
    ...INJECTIONS.map((kind) => [kind, injections[kind] ?? 0]),
  ]);
  const failures = {
    // The children of a wide parent are waited for, but not counted as calls.
    'never settled': Math.max(calls.submitted - calls.settled, Number(calls.stalled)),
    'settled without having run': verdicts.missing,
    'run twice, or run though said not to have': verdicts.extra,
    "blamed for another's fault, or given the wrong outcome": verdicts.misblamed,
    'wrong streams, limits passed, keys out of order and failed reloads': verdicts.breaches,
    'programs that outlived their owner': verdicts.survivors,
    ...Object.fromEntries(
      Object.keys(before).map((kind) => [`${kind} left`, beyond(after[kind], before[kind])]),
    ),
    [`MB of heap growth beyond ${HEAP_SLACK_MB}`]: beyond(heapMb.at(-1) - heapMb[0] || 0, HEAP_SLACK_MB),
    [`MB of peak RSS beyond ${MOST_RSS_MB}`]: beyond(rssMb, MOST_RSS_MB),
    [`MB of unread output beyond ${MOST_UNREAD_MB}`]: beyond(unreadMb, MOST_UNREAD_MB),
    [`ms of the longest pause beyond ${LONGEST_PAUSE_MS}`]: beyond(pauseMs, LONGEST_PAUSE_MS),
    'kinds of fault never injected': Object.values(injected).filter((n) => n === 0).length,
  };

  console.log(`${calls.settled} calls in ${calls.seconds.toFixed(0)} s: ${list(calls.ends)}`);
  console.log(
    `${verdicts.ran} bodies ran; ${host.replaced} workers replaced, ${host.restarted} child restarts`,
  );
  console.log(`Failures that an outside fault accounts for: ${list(verdicts.excused)}`);
  console.log(`Heap at each quarter: ${heapMb.map((mb) => mb.toFixed(1)).join(', ')} MB`);
  console.log(
    `Peak RSS ${rssMb.toFixed(0)} MB, unread output ${unreadMb.toFixed(0)} MB, longest pause ${pauseMs.toFixed(0)} ms, slowest call ${calls.longestMs} ms`,
  );
  console.log(`Left open: ${host.opened.join(', ') || 'nothing'}`);
  printCounts('Injected', injected);
  printCounts('Failures', failures);
  if (calls.stalled) for (const reason of calls.reasons) console.log(reason);
  return Object.values(failures).every((n) => n === 0);
}
