import { hangSetups } from './faults/hung-setup.js';
import { inspectWorkers } from './faults/inspections.js';
import { KEYED_CALLS, runKeyedActor, runLimited } from './faults/keys.js';
import { blockOutput, closeOutput, FLOOD_CALLS } from './faults/output.js';
import { killProgramChild, PROGRAM_CALLS, runPrograms } from './faults/programs.js';
import { reloadAndResize } from './faults/reloads.js';
import { shortage } from './faults/shortage.js';
import { freezeBriefly, freezeForGood, kill } from './faults/signals.js';
import { runStreams, STREAM_CALLS } from './faults/streams.js';
import { cancelWide, MOST_TRIES, WIDTH } from './faults/wide-cancel.js';
import { seeded } from './plan.js';

const MOST_KILLS = 60;
/** Streams, keys and programs come this many times in each round. */
const REPEATS = 3;
/** The share of the calls after which the output is closed. It is blocked only before that. */
const CLOSE_AT = 0.85;

/** No fewer than the ids that the calls made by one round of faults need. */
export const IDS_PER_ROUND =
  MOST_TRIES * (WIDTH + 1) +
  2 * FLOOD_CALLS +
  REPEATS * (PROGRAM_CALLS + STREAM_CALLS + 2 * KEYED_CALLS) +
  100;

/** When each fault comes, counted in calls. Those of one series are spread over the run, and never overlap. */
export class Schedule {
  #due = [];
  #series = {};

  constructor({ tasks, seed, rounds }, scene) {
    const random = seeded(seed + 1);
    const add = (series, inject, count, from = 0, to = 1) => {
      for (let round = 0; round < count; round++) {
        const at = Math.floor(tasks * (from + ((to - from) * (round + random())) / count));
        const own = seeded(Math.floor(2 ** 31 * random()));
        this.#due.push({ at, series, inject: () => inject(scene, own, round) });
      }
    };
    add('kill', kill, Math.min(MOST_KILLS, Math.ceil(tasks / 2000)));
    add('freeze', freezeBriefly, 2 * rounds);
    add('freeze', freezeForGood, rounds);
    add('shortage', shortage, rounds);
    add('setup', hangSetups, rounds);
    add('cancel', cancelWide, rounds);
    add('inspection', inspectWorkers, 20 * rounds);
    add('output', blockOutput, rounds, 0, CLOSE_AT);
    add('output', closeOutput, 1, CLOSE_AT, CLOSE_AT);
    add('programs', runPrograms, REPEATS * rounds);
    add('program child', killProgramChild, REPEATS * rounds);
    add('streams', runStreams, REPEATS * rounds);
    add('limits', runLimited, REPEATS * rounds);
    add('keyed actor', runKeyedActor, REPEATS * rounds);
    add('reload', reloadAndResize, 2 * rounds);
    this.#due.sort((a, b) => b.at - a.at);
  }

  /** Begins the faults that are due once so many calls have been made. */
  reach(calls) {
    while (this.#due.at(-1)?.at <= calls) {
      const { series, inject } = this.#due.pop();
      this.#series[series] = Promise.resolve(this.#series[series]).then(inject);
    }
  }

  /** Resolves when the faults that have begun are over. */
  over() {
    return Promise.all(Object.values(this.#series));
  }
}
