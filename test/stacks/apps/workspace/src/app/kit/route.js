import { Late, late, size } from 'kit';
import { supervisor } from '../../supervisor';

export async function POST() {
  const sup = await supervisor();
  const { error } = await sup.spawn(late).outcome;
  return Response.json([error instanceof Late, error.message, size.name, await sup.run(size, 1024)]);
}
