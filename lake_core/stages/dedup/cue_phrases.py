"""The phrases with which the sentences of a task begin, by kind. They count in any case, and after "please"."""

TASK, ORDER, ROLE, WH_WORD, ASKED, INPUT, ANSWERED, RESULT, CREDIT = (1 << bit for bit in range(9))

PHRASES = {
    # These seldom begin a sentence but to set a task.
    TASK: """solve, simplify, compute, calculate, evaluate, prove, factorise, factorize, differentiate, determine,
        classify, categorise, categorize, translate, paraphrase, rephrase, rewrite, summarise, summarize, unscramble,
        decide if, decide whether, say whether, state whether, tell me whether, answer the, answer this, answer with,
        answer in, answer only, answer yes, reply only, reply with, respond only, respond with, think step, let's think,
        reason step, show your work, show all of your, show each step, explain your reasoning, explain your answer,
        give only, output only, return only, write only, give your answer, give the answer, put your answer,
        put your final, your answer, your task, in this task, you are given, you will be given, you will be shown,
        given the following, find the value, find the sum, find the number, find the product, find the area, find x,
        find the total, work out, write a function, write a program, write a python, read the following,
        read the passage, read the text, read the sentence, read the question, read the problem, read the review,
        for the following, complete the following, convert the following, label the, resuelve, calcula, traduce,
        clasifica, résous, résolvez, calcule, calculez, traduis, traduisez, löse, lösen Sie, berechne, berechnen Sie,
        übersetze, übersetzen Sie, klassifiziere, risolvi, calcola, traduci, resolva, traduza, classifique, реши,
        решите, вычисли, вычислите, найдите, переведи, переведите, определите, 计算下, 计算：, 求解, 解方程, 请计算,
        请翻译, 请判断, 请将, 请把, 请回答, 请解, 判断下, 判断以下, 将下, 将以下, 把下, 次の文, 次の問, 次の式,
        以下の文, 다음 문""",
    # Pages give such orders too.
    ORDER: """write, find, give, list, name, tell, say, state, explain, describe, identify, choose, pick, decide, rate,
        sort, arrange, count, add, subtract, multiply, divide, round, expand, factor, convert, reverse, spell, fix,
        read, correct, complete, fill in, extract, generate, create, compose, output, print, return, compare, replace,
        remove, turn, change, provide, suggest, define, implement, express, estimate, consider, suppose, assume, given,
        using, answer, reply, respond, judge, detect, predict, analyse, analyze, draft, enumerate, develop, build,
        perform, design, edit, repeat, put, keep, use, do not, think, show, study, look at, escribe, écris, écrivez,
        schreibe, scrivi, escreva, напиши, 请用, 请写, 请给, 请说, 求出, 计算, 翻译, 次の, 以下の""",
    ROLE: """you are a, you are an, you are the, you're a, act as, below is a, below is an, the following is a,
        the following are, you will, your job, eres un, tu es un, du bist ein, 你是""",
    WH_WORD: """what, who, which, where, when, in what, in which, how many, how much, how long, how far, how old,
        is the, is this, does the, does this, ¿cuánto, ¿cuántos, ¿cuántas, ¿cuál, combien, quel, quelle, wie viel,
        wie viele, welche, quanto, quanti, quante, quantos, quantas, qual, сколько, какой, какова""",
    ASKED: """question:, problem:, task:, instruction:, instructions:, prompt:, exercise:, puzzle:, input:, premise:,
        q:, user:, human:, system:, context:, passage:, options:, pregunta:, frage:, aufgabe:, domanda:, pergunta:,
        вопрос:, задача:, 问题：, 题目：, 問題：, 질문:""",
    INPUT: """input:, text:, sentence:, phrase:, word:, string:, review:, tweet:, message:, statement:, claim:, query:,
        hypothesis:, numbers:, expression:, equation:, question:, problem:, english:, french:, german:, spanish:""",
    ANSWERED: "solution:, response:, target:, result:, a:, lösung:, решение:, 解：",
    RESULT: """answer:, final answer:, correct answer:, the answer is, the final answer is, the correct answer is,
        so the answer is, output:, label:, translation:, sentiment:, assistant:, <answer>, respuesta:, réponse:,
        réponse :, antwort:, risposta:, resposta:, ответ:, 答案, 答：, 答え, 정답""",
    # No task: pages end with these fields.
    CREDIT: """source:, sources:, via:, photo:, image:, credit:, author:, editor:, tags:, tagged:, topics:,
        filed under:, category:, categories:, keywords:, related:, see also:, read more:, share:, share this:, contact:,
        email:, note:, quelle:, foto:, fuente:, fonte:, source :, источник:, 来源：, 责任编辑：""",
}
