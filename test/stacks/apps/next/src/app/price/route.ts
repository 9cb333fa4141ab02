import type { NextRequest } from 'next/server';
import { ledger } from '@/ledger';
import { supervisor } from '@/supervisor';
import { order, price } from '@/tasks';

export async function GET(request: NextRequest) {
  const sup = await supervisor();
  await sup.run(order, request.nextUrl.searchParams.get('item')!);
  const { total } = await sup.run(price, 10);
  return new Response(`${ledger.at(-1)} ${total}`);
}
