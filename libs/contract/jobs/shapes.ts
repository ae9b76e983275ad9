import { JOB_KINDS, JOB_STATES, JOB_SUBJECT_KINDS, type JobKind, type ReasonCode } from '#libs/domain';
import { AsOf, PageAsOf } from '../history/shapes';
import { Accepts, Has, MayHave } from '../shapes/field';
import * as is from '../shapes/rules';
import { PastListQuery, PastQuery } from '../volumes/shapes';

type JobState = (typeof JOB_STATES)[number];

const state = is.oneOf(JOB_STATES);

export class JobQuery extends PastQuery {
  @Accepts(is.commaListOf(state), 'Answer once it is in this state, or has ended in another')
  readonly wait?: readonly JobState[];
  @Accepts(is.number(0, 3600), 'Answer anyway after this many seconds; 60 by default') readonly timeout?: number;
}

export class JobListQuery extends PastListQuery {
  @Accepts(is.commaListOf(state), 'Only in this state, or one of these') readonly state?: readonly JobState[];
  @Accepts(is.ref, 'Only those about what has this name or id') readonly subject?: string;
}

export class JobView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.oneOf(JOB_KINDS), 'What it does') readonly kind!: JobKind;
  @Has(is.anyText, 'The name of what it is about') readonly subject!: string;
  @Has(is.oneOf(JOB_SUBJECT_KINDS), 'What that is') readonly subjectKind!: (typeof JOB_SUBJECT_KINDS)[number];
  @Has(is.orNull(is.anyText), 'Its id; null until it exists') readonly subjectId!: string | null;
  @Has(state, 'Where it stands') readonly state!: JobState;
  @Has(is.orNull(is.anyText), 'The step that it is at, such as "fetching an image"') readonly doing!: string | null;
  @Has(is.orNull(is.count), 'How far that step is') readonly doneBytes!: number | null;
  @Has(is.orNull(is.count), 'Where that step ends, if that is known') readonly totalBytes!: number | null;
  @Has(is.orNull(is.anyText), 'What it waits for, or why it failed') readonly reason!: string | null;
  @Has(is.orNull(is.reasonCode), 'The code of `reason`') readonly reasonCode!: ReasonCode | null;
  @Has(is.orNull(is.anyText), 'Its project. A job on a store has none, and is for admins') readonly project!:
    string | null;
  @MayHave(is.listOf(is.anyText), 'What an import has changed, or could not carry over')
  readonly notes?: readonly string[];
  @Has(is.anyText, 'Who began it') readonly user!: string;
  @Has(is.orNull(is.anyText), 'The host that has a part in it, if any does') readonly host!: string | null;
  @Has(is.time, 'When it began') readonly createdAt!: string;
  @Has(is.orNull(is.time), 'When it ended') readonly endedAt!: string | null;
}

export class JobList extends PageAsOf {
  @Has(is.listOf(is.shaped(JobView)), 'Oldest to newest') readonly items!: readonly JobView[];
}
