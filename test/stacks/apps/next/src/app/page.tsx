import { supervisor } from '@/supervisor';
import { price } from '@/tasks';

export const dynamic = 'force-dynamic';

export default async function Page() {
  const { total } = await (await supervisor()).run(price, 10);
  return <p>{`Total: ${total}`}</p>;
}
