// Jest has no import.meta.url here.
import { defineTask } from 'overtree';
import double from './double';

export const task = defineTask({ name: 'javaScript', module: __filename, run: double });
