export function workers(kit: object): void;
export function mocks(kit: object): void;
export function fakeTimers(kit: object): void;
export function journal(kit: object): void;
