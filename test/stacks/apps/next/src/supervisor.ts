import 'server-only';
import { createSupervisor, type Supervisor } from 'overtree';

const shared = globalThis as { supervisor?: Promise<Supervisor> };

export const supervisor = () => (shared.supervisor ??= createSupervisor());
