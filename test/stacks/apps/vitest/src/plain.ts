import { rate } from '@/rates';

export const plain = (amount: number) => amount * rate();
